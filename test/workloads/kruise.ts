// Kruise's own manager in two members of a real fleet. Its manifests are not ours, so they come from KRUISE_CONFIG.
import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { afterAll, beforeAll, expect, vi } from "vitest";
import { readYaml } from "../../src/common/yaml.js";
import { bodyOf, pathOf } from "../support/fleet-api.js";
import { openFleet, type TestFleet } from "../support/fleet.js";
import { end, freePort, onPath, printed } from "../support/programs.js";
import { SIZE } from "./controllers.js";

const [MANAGER, CONFIG] = [onPath("kruise-manager"), process.env.KRUISE_CONFIG];
const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const PROPAGATED = ["clonesets", "statefulsets", "daemonsets", "sidecarsets", "broadcastjobs"];
const POOL = "rollout-test.example/kruise";

export const hasKruise = Boolean(MANAGER && CONFIG);
export const KRUISE_MEMBERS = ["member1", "member2"];
/** Puts a pod on the nodes that are added for Kruise. Their taint keeps every other DaemonSet off. */
export const ON_POOL = { nodeSelector: { [POOL]: "true" }, tolerations: [{ key: POOL, operator: "Exists" }] };

type Undo = (() => Promise<unknown>)[];

const manifests = (...path: string[]): any[] => readYaml(join(CONFIG!, ...path));

/** Karmada would propagate a newer version than it interprets, if its control plane served one. */
function asInterpreted(crd: any) {
  const interpreted = crd.spec.names.kind === "StatefulSet" ? "v1beta1" : "v1alpha1";
  const version = crd.spec.versions.find(({ name }: any) => name === interpreted);
  return { ...crd, spec: { ...crd.spec, versions: [{ ...version, storage: true }] } };
}

async function installCrds(fleet: TestFleet) {
  for (const crd of readdirSync(join(CONFIG!, "crd/bases")).flatMap((file) => manifests("crd/bases", file))) {
    const posts = KRUISE_MEMBERS.map((member) => fleet.memberRequest(member, "POST", CRDS, crd));
    if (PROPAGATED.includes(crd.spec.names.plural)) posts.push(fleet.request("POST", CRDS, asInterpreted(crd)));
    for (const answer of await Promise.all(posts)) if (answer.status !== 409) bodyOf(answer);
  }
}

/** The scheduler places a kind only in clusters that Karmada knows to serve it. */
async function expectServed(fleet: TestFleet, member: string) {
  const { status } = bodyOf(await fleet.request("GET", pathOf("Cluster", undefined, member)));
  const served = status.apiEnablements
    .filter(({ groupVersion }: any) => groupVersion.includes("kruise"))
    .flatMap(({ resources }: any) => resources.map(({ name }: any) => name));
  expect(served).toEqual(expect.arrayContaining(PROPAGATED));
}

/** As Kruise's kustomization names and narrows them. The manager fills in its address and certificate. */
function webhookConfigurations() {
  const patches = manifests("webhook/patch_manifests.yaml").flatMap(({ webhooks }) => webhooks);
  return manifests("webhook/manifests.yaml").map((configuration) => ({
    ...configuration,
    metadata: { name: `kruise-${configuration.metadata.name}` },
    webhooks: configuration.webhooks.map((webhook: any) => ({
      ...webhook,
      ...patches.find(({ name }) => name === webhook.name),
    })),
  }));
}

async function addTo(fleet: TestFleet, member: string, undo: Undo) {
  async function add(path: string, object: any) {
    const remove = () => fleet.memberRequest(member, "DELETE", `${path}/${object.metadata.name}`);
    // A run that was killed has left its own.
    await remove();
    bodyOf(await fleet.memberRequest(member, "POST", path, object));
    undo.push(async () => bodyOf(await remove()));
  }
  const namespace = await fleet.memberRequest(member, "POST", pathOf("Namespace"), {
    metadata: { name: "kruise-system" },
  });
  if (namespace.status !== 409) bodyOf(namespace);
  const room = { cpu: "8", memory: "32Gi", pods: "110" };
  for (let index = 0; index < SIZE; index++) {
    await add("/api/v1/nodes", {
      metadata: { name: `kruise-${index}`, labels: ON_POOL.nodeSelector },
      spec: { taints: [{ key: POOL, effect: "NoSchedule" }] },
      status: { capacity: room, allocatable: room, conditions: [{ type: "Ready", status: "True" }] },
    });
  }
  for (const configuration of webhookConfigurations())
    await add(`/apis/${configuration.apiVersion}/${configuration.kind.toLowerCase()}s`, configuration);
}

async function startManager(member: string, undo: Undo) {
  const dir = await mkdtemp(join(tmpdir(), "kruise-"));
  undo.push(() => rm(dir, { recursive: true, force: true }));
  const config = new KubeConfig();
  config.loadFromFile(process.env.MEMBERS_KUBECONFIG!);
  config.setCurrentContext(member);
  await writeFile(join(dir, "kubeconfig"), config.exportConfig());
  const args = [
    `--kubeconfig=${join(dir, "kubeconfig")}`,
    "--enable-leader-election=false",
    "--enable-pprof=false",
    "--metrics-addr=0",
    "--health-probe-addr=0",
    "--feature-gates=KruiseDaemon=false",
  ];
  const env = { WEBHOOK_HOST: "localhost", WEBHOOK_PORT: `${await freePort()}`, WEBHOOK_CERT_DIR: join(dir, "certs") };
  const child = spawn(MANAGER!, args, { env });
  undo.push(() => end(child));
  await printed(child, /Starting workers/);
}

/** For the tests of one file. Its webhook sees every pod, so only the CRDs and its empty namespace stay afterwards. */
export function runKruise() {
  const undo: Undo = [];
  beforeAll(async () => {
    const fleet = await openFleet();
    undo.push(() => fleet.close());
    await installCrds(fleet);
    for (const member of KRUISE_MEMBERS) await addTo(fleet, member, undo);
    await Promise.all(KRUISE_MEMBERS.map((member) => startManager(member, undo)));
    for (const member of KRUISE_MEMBERS)
      await vi.waitFor(() => expectServed(fleet, member), { timeout: 90_000, interval: 500 });
  }, 240_000);
  afterAll(async () => {
    const failures: unknown[] = [];
    for (const step of undo.toReversed()) await step().catch((error: unknown) => failures.push(error));
    expect(failures).toEqual([]);
  });
}
