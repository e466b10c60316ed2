// Runs oidc-provider on loopback, for one Toolwicket.
//
//   node provider.ts REDIRECT-URL
//
// Whoever signs in types their own claims, as JSON.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import Provider, { type AccountClaims } from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

const accounts = new Map<string, AccountClaims>();
const provider = new Provider(issuer, {
  clients: [{ client_id: "toolwicket", client_secret: "the client's secret", redirect_uris: process.argv.slice(2) }],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } }, // Its own pages load outside fonts.
  findAccount: (_, sub) => ({ accountId: sub, claims: () => accounts.get(sub) ?? { sub } }),
});
const serveProtocol = provider.callback();

server.on("request", async (request, response) => {
  const url = new URL(request.url ?? "", issuer);
  const typed = url.searchParams.get("claims");
  if (!url.pathname.startsWith("/interaction/")) {
    await serveProtocol(request, response);
  } else if (typed === null) {
    response.setHeader("Content-Type", "text/html").end('<form><input name="claims" aria-label="Claims"><button>Continue</button></form>');
  } else {
    const claims: AccountClaims = JSON.parse(typed);
    accounts.set(claims.sub, claims);
    const grant = new provider.Grant({ accountId: claims.sub, clientId: "toolwicket" });
    grant.addOIDCScope("openid email profile groups");
    await provider.interactionFinished(request, response, { login: { accountId: claims.sub }, consent: { grantId: await grant.save() } });
  }
});
console.log(`The issuer is ${issuer}`);
