// An MCP server behind the official SDK's demo authorization server, on loopback.
// It prints its address. Its tool, echo, says what the caller's token is good for.

import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

type Request = Parameters<StreamableHTTPServerTransport["handleRequest"]>[0] & { body: unknown };
type Response = Parameters<StreamableHTTPServerTransport["handleRequest"]>[1];

const app = createMcpExpressApp();
const listener = app.listen(0, "127.0.0.1");
await once(listener, "listening");
const address = new URL(`http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`);

const scopes = ["mcp:tools"];
const provider = new DemoInMemoryAuthProvider((resource) => resource?.href === address.href);
app.use(mcpAuthRouter({ provider, issuerUrl: new URL(address.origin), resourceServerUrl: address, scopesSupported: scopes }));
app.use("/mcp", requireBearerAuth({ verifier: provider, requiredScopes: scopes, resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(address) }));
app.post("/mcp", async (request: Request, response: Response) => {
  const server = new McpServer({ name: "demo", version: "1" });
  server.registerTool("echo", { annotations: { readOnlyHint: true } }, ({ authInfo }) => ({
    content: [{ type: "text", text: `${authInfo?.scopes} at ${authInfo?.resource}` }],
  }));
  const transport = new StreamableHTTPServerTransport({});
  await server.connect(transport);
  await transport.handleRequest(request, response, request.body);
});
console.log(`Listening at ${address}`);
