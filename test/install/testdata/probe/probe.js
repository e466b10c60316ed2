#!/usr/bin/env node
// An MCP server whose one tool says what it finds in its sandbox. Its fetch
// needs the sandbox's DNS and relay, and compiles WebAssembly.
const fs = require("node:fs");

async function look({ url, file }) {
  fs.writeFileSync("note", "written");
  const answer = await fetch(url);
  return [await answer.text(), fs.readFileSync("note"), require("node:os").hostname(), fs.existsSync(file)].join(" ");
}

const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: require("node:path").basename(__dirname), version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "look", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }] }),
  "tools/call": async (params) => ({ content: [{ type: "text", text: await look(params.arguments).catch((e) => [e, e.cause].join(" ")) }] }),
};

require("node:readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const answer = methods[method] ? { result: await methods[method](params) } : { error: { code: -32601, message: "No such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
