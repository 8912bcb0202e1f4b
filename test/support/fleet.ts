// One harness for the sandbox and for real Karmada, so that a scenario is written once.
import { existsSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { startKarmadaSandbox, type KarmadaSandboxOptions } from "../../src/sandbox/karmada/index.js";
import { bodyOf, connect, type Api } from "./fleet-api.js";
import { openNamespace } from "./fleet-namespace.js";

export type TestFleet = Awaited<ReturnType<typeof openFleet>>;

const CLUSTER_SCOPED = /\/(namespaces|sidecarsets|cluster\w+policies)$/;

async function startSandbox(options: KarmadaSandboxOptions) {
  const sandbox = await startKarmadaSandbox({ podStartMs: 60, crashAfterMs: 1500, lagMs: 5, ...options });
  const dir = await mkdtemp(join(tmpdir(), "fleet-"));
  return { sandbox, dir, ...(await sandbox.writeKubeconfigs(dir)) };
}

function load(path: string) {
  const config = new KubeConfig();
  config.loadFromFile(path);
  return config;
}

/** `options` shape the sandbox. With REAL_KARMADA=true they are ignored. */
export async function openFleet(options: KarmadaSandboxOptions = {}) {
  for (const name of process.env.REAL_KARMADA === "true" ? ["KARMADA_KUBECONFIG", "MEMBERS_KUBECONFIG"] : []) {
    if (!process.env[name]) throw new Error(`${name} must name a kubeconfig: see docs/development.md`);
  }
  const local = process.env.REAL_KARMADA === "true" ? undefined : await startSandbox(options);
  const sandbox = local?.sandbox;
  const kubeconfig = local?.karmada ?? process.env.KARMADA_KUBECONFIG!;
  const controlConfig = load(kubeconfig);
  const control = await connect(
    controlConfig,
    controlConfig.getContextObject("karmada-apiserver")?.name ?? controlConfig.currentContext,
  );
  const membersConfig = load(local?.members ?? process.env.MEMBERS_KUBECONFIG!);
  const members = new Map<string, Api>();
  for (const { name } of membersConfig.getContexts()) members.set(name, await connect(membersConfig, name));

  const created: string[] = [];
  const request: Api["request"] = async (method, path, body, contentType) => {
    const answer = await control.request(method, path, body, contentType);
    if (answer.status === 201 && CLUSTER_SCOPED.test(path)) created.push(`${path}/${answer.body.metadata.name}`);
    return answer;
  };

  const frozen = new Set<string>();
  const pidFile = (member: string) => join(process.env.MEMBER_PIDS ?? "", `${member}.pid`);
  function setFrozen(member: string, freeze: boolean) {
    if (sandbox) sandbox[freeze ? "freeze" : "thaw"](member);
    else process.kill(Number.parseInt(readFileSync(pidFile(member), "utf8")), freeze ? "SIGSTOP" : "SIGCONT");
    frozen[freeze ? "add" : "delete"](member);
  }

  return {
    /** The path of the control plane's kubeconfig. */
    kubeconfig,
    members: [...members.keys()],
    /** Undefined on real Karmada. */
    sandbox,
    /** A real member can be frozen only if it is a local process, with its pid in $MEMBER_PIDS/NAME.pid. */
    canFreeze: Boolean(sandbox ?? (process.env.MEMBER_PIDS && [...members.keys()].map(pidFile).every(existsSync))),
    freeze: (member: string) => setFrozen(member, true),
    thaw: (member: string) => setFrozen(member, false),
    request,
    /** Collects the events of a watch on the control plane. */
    watch: control.watch,
    memberRequest: (member: string, method: string, path: string, body?: unknown) =>
      members.get(member)!.request(method, path, body),
    memberWatch: (member: string, path: string) => members.get(member)!.watch(path),
    /** A throwaway namespace, which `close` deletes. */
    namespace: () => openNamespace(request, members, sandbox ? 30_000 : 90_000),
    async close() {
      for (const member of frozen) setFrozen(member, false);
      try {
        for (const path of sandbox ? [] : created.splice(0)) {
          const answer = await control.request("DELETE", path);
          if (answer.status !== 404 && answer.status !== 409) bodyOf(answer);
        }
      } finally {
        for (const api of [control, ...members.values()]) api.close();
        await sandbox?.close();
        if (local) await rm(local.dir, { recursive: true, force: true });
      }
    },
  };
}
