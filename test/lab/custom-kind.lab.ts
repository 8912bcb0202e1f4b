import { dump } from "js-yaml";
import { expect, it } from "vitest";
import { openFastWorld, runCli } from "../faults/support.js";
import { bodyOf } from "../support/fleet-api.js";
import { APP, override, replace, V2 } from "../support/fleet-objects.js";
import { notice } from "../support/guard.js";
import { ship } from "../support/incident.js";
import { probeApp } from "../support/probe-app.js";
import { configOf, lastNewsIs } from "../support/reload.js";
import { started } from "../support/witness.js";
import type { World } from "../support/world.js";
import {
  BAKERY,
  bakery,
  bakeryPath,
  HEALTH,
  installBakeries,
  interpreterIn,
  REFLECTION,
  runBakeries,
} from "../workloads/custom-kind.js";

const both = (pods: object) => [pods, pods, {}];

const configure = (world: World, described: object = {}, app: object = { workload: `bakery/${APP}` }) =>
  world.write("rollout.yaml", configOf(world, { [APP]: app }) + dump({ kinds: [{ ...BAKERY, ...described }] }));

/** Two pods in member1, whose images come from a mirror, and two in member2. */
async function openBakery(customizations?: object) {
  const world = await openFastWorld({ objects: [], noBot: true });
  await installBakeries(world);
  const interpret = interpreterIn(world);
  await interpret(customizations);
  const knobs = runBakeries(world);
  const resourceSelectors = [{ apiVersion: BAKERY.apiVersion, kind: BAKERY.kind, name: APP }];
  const predicate = { path: "/spec/template/pod/spec/containers/0/image" };
  const mirror = override("mirror", {
    imageOverrider: [{ predicate, component: "Registry", operator: "replace", value: "mirror.example" }],
    plaintext: [replace("/spec/template/oven", "warm")],
  });
  await world.ns.apply([
    { ...mirror, spec: { ...mirror.spec, resourceSelectors } },
    {
      ...probeApp()[2],
      spec: { resourceSelectors, placement: { clusterAffinity: { clusterNames: ["member1", "member2"] } } },
    },
  ]);
  bodyOf(await world.fleet.request("POST", bakeryPath(world.ns.name), bakery(APP)));
  await expect.poll(world.fleetPods).toEqual(both({ v1: 2 }));
  await configure(world);
  return { ...world, bot: await world.runBot(), interpret, knobs };
}

it("refuses a custom kind before any write while its success cannot be proven, and says what is missing", async () => {
  const world = await openBakery();
  const gaps = async () => {
    world.knobs.beat++;
    return (await world.ask("plan rolling all --tag v2")).match(/(?<=no `?)(healthInterpretation|status\.[\w.]+)/g);
  };
  const gapsAre = (expected: string[] | null) => expect.poll(gaps, { interval: 1000 }).toEqual(expected);
  await gapsAre(["healthInterpretation", "status.generation", "status.resourceTemplateGeneration"]);
  expect(await world.ask("rolling all --tag v2")).toMatch(/Bakery of .* could not be proven/);
  const doctor = runCli(world.env, "doctor");
  expect(await doctor.exited).toBe(1);
  expect(doctor.output()).toMatch(/fault +.*no `healthInterpretation`[^]*resourceTemplateGeneration/);

  await world.interpret(REFLECTION);
  await gapsAre(["healthInterpretation"]);
  await world.interpret({ ...REFLECTION, ...HEALTH });
  await gapsAre(null);
  await configure(world, { status: { ...BAKERY.status, updated: "updated", observedGeneration: "observed" } });
  await gapsAre(["status.observed", "status.updated"]);
  await configure(world, { kind: "BAKERY" });
  await expect.poll(() => world.ask("rolling all --tag v2"), { interval: 1000 }).toMatch(/Karmada has no BAKERY/);
  await configure(world, { template: "spec.template" });
  await expect.poll(() => world.ask("rolling all --tag v2"), { interval: 1000 }).toMatch(/no pod template at/);
  expect(await world.ask("canary member1 --tag v2")).toMatch(/Use `rolling`/);
  expect([world.cards(), await world.leftovers()]).toEqual([[], []]);
});

it("rolls a custom kind out on proof alone, undoes a bad release, and aborts without the file", async () => {
  const world = await openBakery({ ...REFLECTION, ...HEALTH });
  const healthOf = async (member: string) => {
    const works = await world.ns.list("Work");
    const { status } = works.find(({ metadata }) => metadata.namespace.endsWith(member));
    const { health, status: reflected } = status.manifestStatuses[0];
    return { health, hasArrived: reflected.resourceTemplateGeneration > 1e9 };
  };
  // The spec has arrived and Karmada says Healthy, but the controller has not acted.
  world.knobs.stalled.add("member1");
  await world.type("rolling member1 --tag v2 --wait 0");
  await expect.poll(() => healthOf("member1")).toEqual({ health: "Healthy", hasArrived: true });
  await configure(world, { replicas: "spec.other" });
  await lastNewsIs(world, /rollout \w+ is open/);
  expect(JSON.stringify(await world.audit())).not.toContain("member1 is healthy");
  await configure(world);
  world.knobs.stalled.clear();
  await expect.poll(world.thread).toContain("member1 is healthy");
  expect(world.fleetPods()).toEqual([{ v2: 2 }, { v1: 2 }, {}]);
  expect(world.ns.pods("member1")[0]?.image).toMatch(/^mirror\.example/);

  const witness = world.ns.witness();
  await world.ask("finalize --wait 0");
  await world.ends("finalized");
  expect([world.fleetPods(), started(witness)]).toEqual([both({ v2: 2 }), [0, 2, 0]]);

  await world.type("rolling member2 --tag missing");
  expect(await world.ends("failed and was undone")).toContain("ImagePullBackOff");
  expect(world.fleetPods()).toEqual(both({ v2: 2 }));

  // No gap in the proof holds up the way back.
  await world.interpret(REFLECTION);
  await world.type("rollback");
  await expect.poll(world.fleetPods).toEqual(both({ v1: 2 }));
  await world.ends("rolled back");
  await world.interpret({ ...REFLECTION, ...HEALTH });

  await world.type("rolling member1 --tag v3");
  await expect.poll(() => world.pods("member1")).toEqual({ v3: 2 });
  await world.bot.stop();
  const abort = runCli({ KUBECONFIG: world.env.KUBECONFIG }, "abort", "--app", APP, "--namespace", world.ns.name);
  expect([await abort.exited, world.fleetPods()], abort.output()).toEqual([0, both({ v1: 2 })]);
});

it("holds a write to a guarded custom kind, and releases it together with a Deployment", async () => {
  const world = await openBakery({ ...REFLECTION, ...HEALTH });
  await world.ns.apply(probeApp({ name: "web", replicas: 1, clusters: ["member3"] }));
  await expect.poll(() => world.pods("member3")).toEqual({ v1: 1 });
  await configure(world, {}, { workloads: [`bakery/${APP}`, "deployment/web"], guard: true });
  await notice(world, /is guarded/);
  const witness = world.ns.witness();
  bodyOf(await world.fleet.request("PATCH", bakeryPath(world.ns.name, APP), { spec: bakery(APP, V2).spec }));
  await notice(world, /holds a new revision/);
  expect(started(witness)).toEqual([0, 0, 0]);
  await ship(world, "v2");
  expect([world.fleetPods(), started(witness)]).toEqual([
    [{ v2: 2 }, { v2: 2 }, { v2: 1 }],
    [2, 2, 1],
  ]);
});
