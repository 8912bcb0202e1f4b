// What Kubernetes' kinds and Kruise's go through alike, judged by the pods that the members run.
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { loadApps } from "../../src/config/load.js";
import { KarmadaClient } from "../../src/kube/client.js";
import { discoverConfig } from "../../src/sandbox/demo/apps.js";
import { PodReader } from "../../src/sandbox/demo/pods.js";
import { cli, tempFolder } from "../install/support.js";
import { APP } from "../support/fleet-objects.js";
import { started } from "../support/witness.js";
import { CHANNEL, DEPLOYER } from "../support/world.js";
import type { WorkloadWorld } from "./world.js";

/**
 * Whether the controller takes one pod at a time. In place, an Advanced DaemonSet takes the next for as long as the
 * kubelet has yet to call the last one unready, with or without the bot.
 */
export const keepsPace = ({ kind }: WorkloadWorld, inPlace: boolean) => !(inPlace && kind === "AdvancedDaemonSet");

export async function rollUndoAndFinalize(world: WorkloadWorld, inPlace = false) {
  const { size } = world;
  const [template, inMember] = [await world.template(), await world.inMember("member1")];
  const witness = world.ns.witness();

  await world.type("rolling member1 --tag v2");
  await world.offered(/Promote member2/);
  expect(world.bothPods()).toEqual([{ v2: size }, { v1: size }]);
  await world.type("abort");
  await world.ends("aborted");
  expect(world.bothPods()).toEqual([{ v1: size }, { v1: size }]);
  expect((await world.template()).spec).toEqual(template.spec);
  expect((await world.inMember("member1")).spec).toEqual(inMember.spec);

  await world.type("rolling member1 --tag v3");
  await world.shows("v3");
  await world.offered(/Promote member2/);
  await world.type("finalize --wait 0");
  await world.ends("finalized");
  expect(world.bothPods()).toEqual([{ v3: size }, { v3: size }]);
  expect(JSON.stringify((await world.template()).spec)).toContain("http-probe:v3");
  expect(started(witness)).toEqual(inPlace ? [0, 0, 0] : [3 * size, size, 0]);
  if (keepsPace(world, inPlace)) expect(witness.report().member1!.fewestReady).toBe(size - 1);
}

export async function splitAndFinalize(world: WorkloadWorld, inPlace = false) {
  const { updateStrategy } = (await world.inMember("member1")).spec;
  const witness = world.ns.witness();

  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
  expect(world.bothPods()).toEqual([{ v1: 3, v2: 1 }, { v1: 4 }]);
  await world.shows("1 new, 3 old");
  expect(await world.ask("rolling member1 --tag v3")).toContain("is split by a partition in member1");

  await world.type("wave all 50,100");
  await world.offered(/to 100%/);
  expect(world.bothPods()).toEqual([
    { v1: 2, v2: 2 },
    { v1: 2, v2: 2 },
  ]);
  expect(await world.leftovers()).toEqual(world.kind === "SidecarSet" ? [] : [expect.stringMatching(/^zzzzzz-/)]);
  await world.type("abort member2");
  await expect.poll(world.bothPods).toEqual([{ v1: 2, v2: 2 }, { v1: 4 }]);

  await world.type("finalize --wait 0");
  await world.ends("finalized");
  expect(world.bothPods()).toEqual([{ v2: 4 }, { v2: 4 }]);
  expect((await world.inMember("member1")).spec.updateStrategy).toEqual(updateStrategy);
  expect(started(witness)).toEqual(inPlace ? [0, 0, 0] : [4, 8, 0]);
  expect(witness.report().member1!.mostPods).toBe(4);
  if (keepsPace(world, inPlace)) expect(witness.report().member1!.fewestReady).toBe(3);
}

export async function abortStuckPod(world: WorkloadWorld) {
  const witness = world.ns.witness();

  await world.type("canary member1 --tag missing");
  await expect.poll(world.bothPods).toEqual([{ v1: 3, "missing unready": 1 }, { v1: 4 }]);
  await world.type("abort");

  await world.ends("aborted");
  expect(world.bothPods()).toEqual([{ v1: 4 }, { v1: 4 }]);
  expect(started(witness)).toEqual([2, 0, 0]);
  const deletions = (await world.audit()).filter(({ text }) => text.startsWith("delete pod"));
  expect(deletions.map(({ text }) => text.split(":")[0])).toEqual([`delete pod ${world.name}-3 in member1`]);
}

export async function abortFromCommandLine(world: WorkloadWorld) {
  await world.type("canary member1 --tag missing");
  await expect.poll(world.bothPods).toEqual([{ v1: 3, "missing unready": 1 }, { v1: 4 }]);
  await world.bot.stop();

  const { code, output } = await cli(["abort", "--app", APP, "--namespace", world.ns.name], {
    env: { KUBECONFIG: world.env.KUBECONFIG },
  }).done;

  expect(code, output).toBe(0);
  await expect.poll(world.bothPods).toEqual([{ v1: 4 }, { v1: 4 }]);
  await world.runBot();
  await expect.poll(world.leftovers).toEqual([]);
  await world.ends("aborted");
}

export async function findByInit(world: WorkloadWorld) {
  const { kind } = world;
  const cwd = tempFolder();
  // A SidecarSet that names no namespace is filed under the default one.
  const namespace = kind === "SidecarSet" ? "default" : world.ns.name;

  const args = ["init", "--namespace", namespace, "--channel", CHANNEL, "--deployer", DEPLOYER];
  const { code, output } = await cli(args, { cwd, env: { KUBECONFIG: world.env.KUBECONFIG } }).done;

  expect(code, output).toBe(0);
  const { name } = world;
  expect(loadApps(join(cwd, "rollout.yaml")).get(name)?.workload).toEqual({ kind, namespace, name });
}

export async function drawInDemo(world: WorkloadWorld) {
  const { kind } = world;
  const client = new KarmadaClient(world.fleet.kubeconfig);
  onTestFinished(() => client.close());

  const { apps } = await discoverConfig(client);
  const { clusters } = await new PodReader(client, [{ kind, namespace: world.ns.name, name: world.name }]).read();

  expect(Object.values(apps).map(({ workload }) => workload)).toContain(`${kind.toLowerCase()}/${world.name}`);
  expect(clusters.map(({ pods }) => pods.filter(({ state }) => state === "ready").length)).toEqual([4, 4]);
}
