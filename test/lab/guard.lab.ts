// What the guard holds and what it lets through, judged by the pods in the members.
import { readFile } from "node:fs/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { textOf } from "../../src/sandbox/slack/index.js";
import { openFastWorld, runCli } from "../faults/support.js";
import { APP, CONTAINER, override, replace } from "../support/fleet-objects.js";
import { ship } from "../support/incident.js";
import { DEPLOYER, MEMBERS, type World } from "../support/world.js";
import { workloadOf } from "../workloads/world.js";
import {
  appAt,
  delivered,
  everywhere,
  expectGuarded,
  guardsOf,
  imageOf,
  offerOf,
  openGuarded,
  openInstalled,
  shipHeld,
  startedTags,
  tagOf,
} from "./guarded.js";
import { helmUpgrade, kubectlApply } from "./pipeline.js";

async function unguard(world: World) {
  const cli = runCli(
    { KUBECONFIG: world.env.KUBECONFIG, ROLLOUT_CONFIG: world.env.ROLLOUT_CONFIG },
    "unguard",
    "--namespace",
    world.ns.name,
    "--app",
    APP,
    "--yes",
  );
  expect(await cli.exited, cli.output()).toBe(0);
  expect(await guardsOf(world)).toEqual([]);
}

describe("no pod starts", () => {
  it("when the guard is turned on, or off by its key", async () => {
    const world = await openInstalled((each) => helmUpgrade(each, appAt("v1")));
    const witness = world.ns.witness();
    const bot = await world.runBot();
    await expectGuarded(world);
    await delivered(world);
    await bot.stop();

    const config = await readFile(world.env.ROLLOUT_CONFIG, "utf8");
    await world.write("rollout.yaml", config.replace(/ *guard: true\n/, ""));
    await world.runBot();
    await expect.poll(() => guardsOf(world)).toEqual([]);
    await delivered(world);
    expect(startedTags(witness)).toEqual([]);

    await helmUpgrade(world, appAt("v2"));
    await expect.poll(world.fleetPods).toEqual(everywhere({ v2: 2 }));
  });

  it("when a rollout is finalized, or on `unguard` after it", async () => {
    const world = await openGuarded((each) => helmUpgrade(each, appAt("v1")));
    await helmUpgrade(world, appAt("v2"));
    expect(textOf(await offerOf(world, "v2"))).toContain("helm");
    await world.type("rolling all --wait 0");
    await world.offered(/Finalize/);
    await expect.poll(world.fleetPods).toEqual(everywhere({ v2: 2 }));

    const witness = world.ns.witness();
    await world.click(/Finalize/);
    await world.ends("finalized");
    await delivered(world);
    await world.bot.stop();
    await unguard(world);
    await delivered(world);
    expect(await world.ns.list("OverridePolicy")).toEqual([]);
    expect(startedTags(witness)).toEqual([]);
  });

  it("when a canary is aborted while Karmada keeps its revision, which `unguard` then ships", async () => {
    const world = await openGuarded((each) => kubectlApply(each, appAt("v1")));
    const witness = world.ns.witness();
    await kubectlApply(world, appAt("v2"));
    await offerOf(world, "v2");
    await world.type("canary member1");
    await world.offered(/Promote member1/);
    await world.click(/Abort/);
    await world.ends("aborted");
    await delivered(world);
    expect(startedTags(witness)).toEqual(["v2"]);
    expect(await world.ask("status")).toContain("differs");

    await world.bot.stop();
    await unguard(world);
    await expect.poll(world.fleetPods).toEqual(everywhere({ v2: 2 }));
  });
});

it("new replicas and a joining cluster get the approved revision while another is held", async () => {
  const clusters = ["member1", "member2"];
  const world = await openGuarded((each) => helmUpgrade(each, appAt("v1", { clusters })));
  const witness = world.ns.witness();
  await helmUpgrade(world, appAt("v2", { clusters }));
  await offerOf(world, "v2");
  await helmUpgrade(world, appAt("v2", { clusters, replicas: 3 }));
  await expect.poll(world.fleetPods).toEqual([{ v1: 3 }, { v1: 3 }, {}]);
  await helmUpgrade(world, appAt("v2", { replicas: 3 }));
  await expect.poll(world.fleetPods).toEqual(everywhere({ v1: 3 }));
  expect(startedTags(witness)).toEqual(Array(5).fill("v1"));

  await shipHeld(world);
  expect(world.fleetPods()).toEqual(everywhere({ v2: 3 }));
});

describe("a user's override, selected by cluster label", () => {
  const ZONE = "shop.example/zone";
  function inEurope(value: string) {
    const policy = override("regional", [replace(`${CONTAINER}/env/0/value`, value)]);
    policy.spec.overrideRules[0].targetCluster = { labelSelector: { matchLabels: { [ZONE]: "europe" } } };
    return policy;
  }
  async function label({ ns }: World, member: string) {
    onTestFinished(() => ns.patch("Cluster", member, { metadata: { labels: { [ZONE]: null } } }));
    await ns.patch("Cluster", member, { metadata: { labels: { [ZONE]: "europe" } } });
  }
  const versions = (world: World) =>
    MEMBERS.map((member) => world.pods(member, (pod) => `${tagOf(pod)} ${pod.env.ROLLOUT_LABEL}`));

  it("is replayed on held and new revisions, and in a cluster that joins", async () => {
    const clusters = ["member1", "member2"];
    const world = await openGuarded(async (each) => {
      for (const member of ["member2", "member3"]) await label(each, member);
      await kubectlApply(each, [inEurope("eu"), ...appAt("v1", { clusters })]);
    });
    const witness = world.ns.witness();
    await kubectlApply(world, appAt("v2"));
    await offerOf(world, "v2");
    await expect.poll(() => versions(world)).toEqual([{ "v1 v1": 2 }, { "v1 eu": 2 }, { "v1 eu": 2 }]);
    await shipHeld(world);
    await delivered(world);
    expect(versions(world)).toEqual([{ "v2 v1": 2 }, { "v2 eu": 2 }, { "v2 eu": 2 }]);
    expect(startedTags(witness)).toEqual(["v1", "v1", ...Array(6).fill("v2")]);
  });

  it("is held when it is edited, and then rolled out where it applies", async () => {
    const world = await openGuarded(async (each) => {
      await label(each, "member2");
      await kubectlApply(each, [inEurope("eu"), ...appAt("v1")]);
    });
    const witness = world.ns.witness();
    await kubectlApply(world, [inEurope("eu-west")]);
    await offerOf(world, "eu-west");
    await delivered(world);
    expect(startedTags(witness)).toEqual([]);

    await shipHeld(world);
    await delivered(world);
    expect(versions(world)).toEqual([{ "v1 v1": 2 }, { "v1 eu-west": 2 }, { "v1 v1": 2 }]);
    expect(startedTags(witness)).toEqual(["v1", "v1"]);
  });
});

it("a StatefulSet's revision is held, tried on one pod, and rolled out", async () => {
  function statefulAt(tag: string) {
    const [workload, [, , policy]] = [workloadOf("StatefulSet", APP, { replicas: 2 }), appAt(tag)];
    workload.spec.template.spec.containers[0].image = imageOf(tag);
    policy.spec.resourceSelectors = [{ apiVersion: "apps/v1", kind: "StatefulSet", name: APP }];
    return [policy, workload];
  }
  const config = { workload: `statefulset/${APP}`, guard: true };
  const world = await openFastWorld({ objects: [], config, noBot: true });
  await kubectlApply(world, statefulAt("v1"));
  await expect.poll(world.fleetPods).toEqual(everywhere({ v1: 2 }));
  const witness = world.ns.witness();
  await world.runBot();
  await expectGuarded(world);

  await kubectlApply(world, statefulAt("v2"));
  await offerOf(world, "v2");
  await delivered(world, "StatefulSet");
  expect(startedTags(witness)).toEqual([]);
  await world.type("canary member1");
  await world.offered(/Promote member1/);
  expect(world.fleetPods()).toEqual([{ v1: 1, v2: 1 }, { v1: 2 }, { v1: 2 }]);

  await world.ask("finalize --wait 0");
  await world.ends("finalized");
  await delivered(world, "StatefulSet");
  expect(world.fleetPods()).toEqual(everywhere({ v2: 2 }));
  expect(startedTags(witness)).toEqual(Array(6).fill("v2"));
});

it("`helm upgrade` meets no conflict after a release typed in Slack, and is held", async () => {
  const world = await openGuarded((each) => helmUpgrade(each, appAt("v1")));
  await ship(world, "v2");
  expect(world.fleetPods()).toEqual(everywhere({ v2: 2 }));

  const witness = world.ns.witness();
  await helmUpgrade(world, appAt("v3"));
  const offer = await offerOf(world, "v3");
  await delivered(world);
  expect(startedTags(witness)).toEqual([]);
  await world.slack.click(DEPLOYER, offer, /^Start/);
  await expect.poll(() => startedTags(witness)).toEqual(["v3"]);
});

it("a write over an open rollout starts nothing until it is confirmed as the replacement", async () => {
  const world = await openGuarded((each) => kubectlApply(each, appAt("v1")));
  const witness = world.ns.witness();
  await kubectlApply(world, appAt("v2"));
  await world.slack.click(DEPLOYER, await offerOf(world, "v2"), /^Start/);
  await world.offered(/Promote member1/);

  await kubectlApply(world, appAt("v3"));
  const offer = await offerOf(world, "v3", /^Replace/);
  const confirmation = await world.answerTo(DEPLOYER, () => world.slack.click(DEPLOYER, offer, /^Replace/));
  await delivered(world);
  expect(startedTags(witness)).toEqual(["v2"]);

  await world.slack.click(DEPLOYER, confirmation, /^Replace/);
  await expect.poll(world.fleetPods).toEqual([{ v1: 2, v3: 1 }, { v1: 2 }, { v1: 2 }]);
  expect(startedTags(witness)).toEqual(["v2", "v3"]);
});
