import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { loadApps } from "../../src/config/load.js";
import { KarmadaClient } from "../../src/kube/client.js";
import { discoverConfig } from "../../src/sandbox/demo/apps.js";
import { PodReader } from "../../src/sandbox/demo/pods.js";
import { cli, tempFolder } from "../install/support.js";
import { APP } from "../support/fleet-objects.js";
import { CHANNEL, DEPLOYER } from "../support/world.js";
import { KINDS, openWorkload, scenario } from "../workloads/world.js";

scenario(KINDS, "is found by `init`", async (kind) => {
  const world = await openWorkload(kind, { noBot: true });
  const cwd = tempFolder();
  // A SidecarSet that names no namespace is filed under the default one.
  const namespace = kind === "SidecarSet" ? "default" : world.ns.name;

  const args = ["init", "--namespace", namespace, "--channel", CHANNEL, "--deployer", DEPLOYER];
  const { code, output } = await cli(args, { cwd, env: { KUBECONFIG: world.env.KUBECONFIG } }).done;

  expect(code, output).toBe(0);
  const { name } = world;
  expect(loadApps(join(cwd, "rollout.yaml")).get(name)?.workload).toEqual({ kind, namespace, name });
});

scenario(["StatefulSet", "SidecarSet"], "is found and drawn by the demo", async (kind) => {
  const world = await openWorkload(kind, { noBot: true });
  const client = new KarmadaClient(world.fleet.kubeconfig);
  onTestFinished(() => client.close());

  const { apps } = await discoverConfig(client);
  const { clusters } = await new PodReader(client, [{ kind, namespace: world.ns.name, name: world.name }]).read();

  expect(Object.values(apps).map(({ workload }) => workload)).toContain(`${kind.toLowerCase()}/${world.name}`);
  expect(clusters.map(({ pods }) => pods.filter(({ state }) => state === "ready").length)).toEqual([4, 4]);
});

scenario(["StatefulSet", "SidecarSet"], "is undone by `rollout-bot abort`, unready pod and all", async (kind) => {
  const world = await openWorkload(kind);
  await world.type("canary member1 --tag missing");
  await expect.poll(world.bothPods).toEqual([{ v1: 3, "missing unready": 1 }, { v1: 4 }]);
  await world.bot.stop();

  const { code, output } = await cli(["abort", "--app", APP], { env: { KUBECONFIG: world.env.KUBECONFIG } }).done;

  expect(code, output).toBe(0);
  await expect.poll(world.bothPods).toEqual([{ v1: 4 }, { v1: 4 }]);
  await world.runBot();
  await expect.poll(world.leftovers).toEqual([]);
  await world.ends("aborted");
});
