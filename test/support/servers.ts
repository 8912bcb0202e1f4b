// Small servers on loopback that end with the test.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import type { World } from "./world.js";

/** Returns its origin. */
export async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** The Karmada stand-in serves no logs, so this stands in front of it. As the kubelet does, it heeds `limitBytes`. */
export async function serveLogs(world: World, log: (query: URLSearchParams) => string) {
  const kubeconfig = readFileSync(world.fleet.kubeconfig, "utf8");
  const { server: karmada } = JSON.parse(kubeconfig).clusters[0].cluster;
  const front = createServer((incoming, response) => {
    const { url = "", method, headers } = incoming;
    const query = new URLSearchParams(url.split("?")[1]);
    if (url.includes("/log?"))
      return void response.end(log(query).slice(0, Number(query.get("limitBytes") ?? Infinity)));
    const onward = request(karmada + url, { method, headers }, (answer) => {
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    incoming.pipe(onward.on("error", () => response.destroy()));
    response.on("close", () => onward.destroy());
  });
  await world.write("front.config", kubeconfig.replace(karmada, await listen(front)));
  world.env.KUBECONFIG = `${world.dir}/front.config`;
}
