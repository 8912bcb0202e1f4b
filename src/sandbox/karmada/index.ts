import { randomUUID } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ApiServer, type Interceptor, type LoggedRequest } from "./api/server.js";
import { seededRandom } from "./clock.js";
import { ControlPlane } from "./control/plane.js";
import type { Store } from "./store.js";

export interface KarmadaSandboxOptions {
  /** How many clusters, named member1 and so on. Default 3. */
  members?: number;
  /** From a pod's creation until it is ready. Default 1000. */
  podStartMs?: number;
  /** How long a pod with `crash` in its image stays ready. Default 5000. */
  crashAfterMs?: number;
  /** The mean delay of each controller. Default 20. */
  lagMs?: number;
  /** Seeds the jitter of those delays. Default 1. */
  seed?: number;
  /** Default: any free port. */
  port?: number;
}

export interface KarmadaSandbox {
  /** Requests to the control plane so far, watches apart. */
  readonly requests: LoggedRequest[];
  readonly watches: LoggedRequest[];
  /** Writes a kubeconfig for the control plane and one for the present members, and returns their paths. */
  writeKubeconfigs(dir: string): Promise<{ karmada: string; members: string }>;
  /** Tells of every change in a member as it is made, and so in order across kinds, which watches cannot. */
  storeOf(member: string): Pick<Store, "get" | "list" | "on">;
  /** The member stops: requests to it hang and its statuses go stale, while its Cluster stays Ready. */
  freeze(member: string): void;
  thaw(member: string): void;
  /** A cluster that is not ready is tainted, and its Works wait. */
  setReady(member: string, ready: boolean): void;
  addCluster(name: string, labels?: Record<string, string>): void;
  /** Shows each request to the control plane to `interceptor`. Returns a function that ends this. */
  intercept(interceptor: Interceptor): () => void;
  /** Resets the control plane's open watches. With `expire`, resuming them gives 410. */
  dropWatches(options?: { expire?: boolean }): void;
  /** The control plane's open watches stay connected and never say anything again. New ones work. */
  silenceWatches(): void;
  close(): Promise<void>;
}

/** Starts a stand-in for a Karmada control plane and its members, on loopback. */
export async function startKarmadaSandbox(options: KarmadaSandboxOptions = {}): Promise<KarmadaSandbox> {
  const { members = 3, podStartMs = 1000, crashAfterMs = 5000, lagMs = 20, seed = 1, port = 0 } = options;
  const plane = new ControlPlane(lagMs, seededRandom(seed), { podStartMs, crashAfterMs });
  const token = randomUUID();
  const server = new ApiServer(token, plane.store, plane.members);
  const url = await server.listen(port);
  for (let i = 1; i <= members; i++) plane.addCluster(`member${i}`);

  return {
    requests: server.requests,
    watches: server.watches,
    async writeKubeconfigs(dir) {
      const paths = { karmada: join(dir, "karmada.config"), members: join(dir, "members.config") };
      const memberServers = [...plane.members.keys()].map((name) => ({ name, server: `${url}/members/${name}` }));
      await mkdir(dir, { recursive: true });
      await writeFile(paths.karmada, kubeconfig(token, [{ name: "karmada-apiserver", server: url }]), { mode: 0o600 });
      await writeFile(paths.members, kubeconfig(token, memberServers), { mode: 0o600 });
      return paths;
    },
    storeOf: (member) => plane.member(member).store,
    freeze: (member) => plane.member(member).clock.freeze(),
    thaw: (member) => plane.member(member).clock.thaw(),
    setReady: (member, ready) => plane.setReady(member, ready),
    addCluster: (name, labels) => plane.addCluster(name, labels),
    intercept(interceptor) {
      server.interceptors.add(interceptor);
      return () => void server.interceptors.delete(interceptor);
    },
    dropWatches({ expire = false } = {}) {
      server.stopWatches({ reset: true });
      if (expire) plane.store.forgetHistory();
    },
    silenceWatches: () => server.stopWatches({ reset: false }),
    async close() {
      plane.stop();
      await server.close();
    },
  };
}

function kubeconfig(token: string, servers: { name: string; server: string }[]): string {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": servers[0]?.name,
    users: [{ name: "sandbox", user: { token } }],
    // The Kubernetes client refuses plain HTTP without this flag.
    clusters: servers.map(({ name, server }) => ({ name, cluster: { server, "insecure-skip-tls-verify": true } })),
    contexts: servers.map(({ name }) => ({ name, context: { cluster: name, user: "sandbox" } })),
  });
}
