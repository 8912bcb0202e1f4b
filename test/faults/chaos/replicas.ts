// Replicas that are started again when they end, as Kubernetes would do.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import type { World } from "../../support/world.js";
import { runCli } from "../support.js";
import { trace } from "./trace.js";

export interface Replica {
  run: ReturnType<typeof runCli>;
  /** A fault has it, or it has yet to start. */
  busy: boolean;
  /** Infinity until this process has started. */
  startedAt: number;
  /** The digest of the last configuration that this process took up or refused, and which of the two. */
  configuration?: { digest: string; isRefused: boolean };
}

export interface Write {
  replica: Replica;
  namespace: string;
  /** Lets it through to Karmada. */
  forward(): void;
}

export type Replicas = Awaited<ReturnType<typeof startReplicas>>;

const WRITE = /^(?:POST|PATCH|DELETE) (?!\S*dryRun)\S*\/namespaces\/([^/]+)\//;

export async function startReplicas(world: World, count: number) {
  const kubeconfig = await readFile(world.env.KUBECONFIG, "utf8");
  const karmada = new URL(JSON.parse(kubeconfig).clusters[0].cluster.server);
  /** The first that returns true keeps the write. */
  const traps = new Set<(write: Write) => boolean>();
  /** Told of each write that no trap has kept. */
  const listeners = new Set<(write: Write) => void>();
  const crashes: string[] = [];
  let closed = false;

  /** Each replica reaches Karmada through a relay of its own, which tells whose write a write is. */
  async function startRelay(replica: Replica) {
    const relay = createServer({ noDelay: true, allowHalfOpen: true }, (inner) => {
      const outer = connect({ port: Number(karmada.port), host: "127.0.0.1", noDelay: true });
      let held = false;
      outer.on("error", () => inner.resetAndDestroy()).pipe(inner);
      inner
        .on("error", () => {})
        .on("close", () => held || outer.end())
        .on("end", () => inner.destroy());
      inner.on("data", (chunk: Buffer) => {
        if (held) return;
        const namespace = WRITE.exec(chunk.toString("latin1", 0, 300))?.[1];
        const forward = () => {
          held = false;
          outer[inner.destroyed ? "end" : "write"](chunk);
        };
        held = true;
        if (!namespace) return forward();
        const write = { replica, namespace, forward };
        if ([...traps].some((trap) => trap(write))) return;
        forward();
        for (const listener of listeners) listener(write);
      });
    });
    await once(relay.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void relay.close());
    return `127.0.0.1:${(relay.address() as AddressInfo).port}`;
  }

  async function supervise(replica: Replica, KUBECONFIG: string) {
    while (!closed) {
      const run = (replica.run = runCli({ ...world.env, KUBECONFIG }, "start"));
      Object.assign(replica, { startedAt: Infinity, configuration: undefined });
      let started = false;
      createInterface({ input: run.child.stdout }).on("line", (line) => {
        trace(line);
        const digest = /"digest":"(\w+)"/.exec(line)?.[1];
        if (digest) replica.configuration = { digest, isRefused: line.includes("is not in force") };
        if (!line.includes('"msg":"started"')) return;
        started = true;
        replica.startedAt = Date.now();
        replica.busy = false;
      });
      const code = await run.exited;
      replica.busy = true;
      // It found no Redis, or a broken configuration.
      const refusedToStart = !started && /^rollout-bot: /m.test(run.output());
      if (code && !refusedToStart) crashes.push(run.output().slice(-3000));
      if (refusedToStart) await sleep(500);
    }
  }

  const all: Replica[] = [];
  onTestFinished(() => {
    closed = true;
    for (const { run } of all) run.child.kill("SIGKILL");
  });
  for (let index = 0; index < count; index++) {
    const replica = { busy: true } as Replica;
    await world.write(`kubeconfig-${index}`, kubeconfig.replace(karmada.host, await startRelay(replica)));
    void supervise(replica, join(world.dir, `kubeconfig-${index}`));
    all.push(replica);
  }
  const idle = () => all.filter(({ busy }) => !busy);
  return { all, idle, traps, listeners, crashes, stopRestarting: () => void (closed = true) };
}
