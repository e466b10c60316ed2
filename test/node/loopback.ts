// Preload this (node --import ./loopback.ts) to keep a server that would listen
// on every interface on 127.0.0.1. It prints the address, so PORT=0 works.

import { type AddressInfo, Server } from "node:net";

const listen = Server.prototype.listen;

Server.prototype.listen = function (this: Server, ...args: unknown[]): Server {
  const [first] = args;
  const port = typeof first === "object" && first !== null && "port" in first ? first.port : first;
  const onListening = args.find((arg): arg is () => void => typeof arg === "function");
  this.once("listening", () => console.error(`Listening at http://127.0.0.1:${(this.address() as AddressInfo).port}`));
  return listen.call(this, { host: "127.0.0.1", port: Number(port) || 0 }, onListening);
};
