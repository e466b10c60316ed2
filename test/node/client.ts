// Lets a Go test use an official TypeScript client, at its default settings.
//
//   node client.ts sdk|client|client-modern
//
// Each line of standard input is a Command, and gets one line of JSON on
// standard output. A list-changed notice is reported on standard error.

import { createInterface } from "node:readline";

type Command =
  | { do: "connect"; url: string; token: string }
  | { do: "list" }
  | { do: "call"; name: string; arguments: Record<string, unknown>; progress: boolean; task?: Task };

type Task = { ttl: number };
type Call = { name: string; arguments: Record<string, unknown>; task?: Task };
type CallOptions = { onprogress?: (progress: unknown) => void };

interface Connection {
  list(): Promise<unknown>;
  call(params: Call, options: CallOptions): Promise<unknown>;
  close(): Promise<void>;
}

const info = { name: "toolwicket-test", version: "1" };
const reportChange = () => console.error("list changed");

async function connectVersion1(url: URL, requestInit: RequestInit): Promise<Connection> {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const client = new Client(info, { listChanged: { tools: { onChanged: reportChange } } });
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
  return {
    list: () => client.listTools(),
    call: (params, options) => client.callTool(params, undefined, options),
    close: () => client.close(),
  };
}

async function connectVersion2(url: URL, requestInit: RequestInit, modern: boolean): Promise<Connection> {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const client = new Client(info, {
    listChanged: { tools: { onChanged: reportChange } },
    ...(modern && { versionNegotiation: { mode: "auto" } }),
  });
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
  return {
    list: () => client.listTools(),
    call: (params, options) => client.callTool(params, options),
    close: () => client.close(),
  };
}

const kind = process.argv[2];
let connection: Connection | undefined;

async function run(command: Command): Promise<object> {
  if (command.do === "connect") {
    await connection?.close();
    const url = new URL(command.url);
    const init: RequestInit = command.token ? { headers: { Authorization: `Bearer ${command.token}` } } : {};
    connection = await (kind === "sdk" ? connectVersion1(url, init) : connectVersion2(url, init, kind === "client-modern"));
    return {};
  }
  if (!connection) {
    throw new Error("not connected");
  }
  if (command.do === "list") {
    return { result: await connection.list() };
  }
  const progress: unknown[] = [];
  const options: CallOptions = command.progress ? { onprogress: (notice) => progress.push(notice) } : {};
  const params: Call = { name: command.name, arguments: command.arguments, ...(command.task && { task: command.task }) };
  return { result: await connection.call(params, options), progress };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await run(JSON.parse(line)).catch((error: unknown) => ({ error: String(error) }))));
}
process.exit();
