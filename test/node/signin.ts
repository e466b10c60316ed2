// Gives an official TypeScript client nothing but an address, and lets it sign in.
//
//   node signin.ts sdk|client URL TOOL
//
// It prints the page that a person must open, and then the tool's result: once
// with the first access token, and once after that has been spoiled.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const [kind, address = "", tool = ""] = process.argv.slice(2);

const callback = Promise.withResolvers<URLSearchParams>();
const listener = createServer((request, response) => {
  callback.resolve(new URL(request.url ?? "", "http://127.0.0.1").searchParams);
  response.setHeader("Content-Type", "text/html").end("<p>Back at the client</p>");
}).listen(0, "127.0.0.1");
await once(listener, "listening");
const redirectUrl = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback`;

type Tokens = { access_token: string; token_type: string };
const kept: { client?: { client_id: string }; tokens?: Tokens; verifier: string } = { verifier: "" };
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "An <b>editor</b>", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client: { client_id: string }) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens: Tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier: string) => void (kept.verifier = verifier),
  redirectToAuthorization: (page: URL) => console.log(`Open ${page}`),
};

const info = { name: "toolwicket-test", version: "1" };
const url = new URL(address);

async function version1() {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const client = new Client(info);
  const transport = new StreamableHTTPClientTransport(url, { authProvider });
  return { client, connect: () => client.connect(transport), finish: (answer: URLSearchParams) => transport.finishAuth(answer.get("code") ?? "") };
}

async function version2() {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const client = new Client(info, { versionNegotiation: { mode: "auto" } });
  const transport = new StreamableHTTPClientTransport(url, { authProvider });
  return { client, connect: () => client.connect(transport), finish: (answer: URLSearchParams) => transport.finishAuth(answer) };
}

const start = kind === "sdk" ? version1 : version2;
const stranger = await start();
await stranger.connect().catch((error: unknown) => console.log(`Refused: ${error}`));
await stranger.finish(await callback.promise);

const { client, connect } = await start();
await connect();
for (const when of ["first", "refreshed"]) {
  console.log(`Result ${when}: ${JSON.stringify((await client.callTool({ name: tool, arguments: { q: when } })).content)}`);
  Object.assign(kept.tokens ?? {}, { access_token: "spoiled" });
}
