// A Karmada that does not say which spec a Deployment's status is about.
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { openFastWorld, runCli, STABLE } from "../faults/support.js";
import { bodyOf } from "../support/fleet-api.js";
import { APP } from "../support/fleet-objects.js";
import { everywhere, notice, notices, openGuarded } from "../support/guard.js";
import { ship } from "../support/incident.js";
import { sixEach } from "../support/probe-app.js";
import { expectWithinLimits } from "../support/witness.js";
import { MEMBERS, type World } from "../support/world.js";

const INTERPRETERS = "/apis/config.karmada.io/v1alpha1/resourceinterpretercustomizations";
const CAUSE = /In member1, member2, member3, Karmada reflects the status of \S+ without `resourceTemplateGeneration`/;

/** The stand-in runs no Lua, so its reflection is wrapped instead. */
const dropped = vi.hoisted(() => new Set<string>());
vi.mock(import("../../src/sandbox/karmada/control/reflection.js"), async (original) => {
  const { reflectionOf } = await original();
  return {
    reflectionOf(object) {
      const { health, status } = reflectionOf(object);
      return {
        health,
        status: status && Object.fromEntries(Object.entries(status).filter(([key]) => !dropped.has(key))),
      };
    },
  };
});

function customization(fields: string[]) {
  const luaScript = `function ReflectStatus(object)
    local status = object.status or {}
    status.generation = object.metadata.generation
    status.resourceTemplateGeneration = tonumber(object.metadata.annotations["resourcetemplate.karmada.io/generation"])
    ${fields.map((field) => `status.${field} = nil`).join("\n")}
    return status
  end`;
  return {
    apiVersion: "config.karmada.io/v1alpha1",
    kind: "ResourceInterpreterCustomization",
    metadata: { name: "unproven" },
    spec: {
      target: { apiVersion: "apps/v1", kind: "Deployment" },
      customizations: { statusReflection: { luaScript } },
    },
  };
}

/** Takes effect with a workload's next change. Returns the way to undo it. */
async function drop({ fleet }: World, ...fields: string[]) {
  const mend = async () => {
    dropped.clear();
    if (!fleet.sandbox) await fleet.request("DELETE", `${INTERPRETERS}/unproven`);
  };
  onTestFinished(mend);
  for (const field of fields) dropped.add(field);
  if (!fleet.sandbox) bodyOf(await fleet.request("POST", INTERPRETERS, customization(fields)));
  return mend;
}

/** Annotates the workload until each member's status has the field, or lacks it. */
async function reflectAnew({ ns }: World, field: string, isThere: boolean) {
  const look = async () => {
    const works = (await ns.list("Work")).filter(({ spec }) => spec.workload.manifests[0].kind === "Deployment");
    const seen = works.map(({ status }) => field in status.manifestStatuses[0].status);
    if (seen.includes(!isThere))
      await ns.patch("Deployment", APP, { metadata: { annotations: { at: `${Date.now()}` } } });
    return seen;
  };
  await expect.poll(look, { interval: 500 }).toEqual(MEMBERS.map(() => isThere));
}

const toldOf = async (world: World) => (await world.audit()).map(({ text }) => text).join("\n");

describe("where Karmada reflects no generation", () => {
  it("nothing starts or is guarded until that is mended, and `doctor` names the cause", async () => {
    const world = await openGuarded({}, { noBot: true });
    const mend = await drop(world, "resourceTemplateGeneration");
    await reflectAnew(world, "resourceTemplateGeneration", false);
    await world.runBot();

    expect(await world.ask("canary member1 --tag v2")).toMatch(CAUSE);
    expect(textOf(await notice(world, /is not guarded/))).toMatch(CAUSE);
    const doctor = runCli(world.env, "doctor");
    expect(await doctor.exited).toBe(1);
    expect(doctor.output()).toMatch(new RegExp(`fault .*${CAUSE.source}`));
    expect([world.cards(), notices(world, /is guarded/), await world.ns.list("OverridePolicy")]).toEqual([[], [], []]);

    await mend();
    await reflectAnew(world, "resourceTemplateGeneration", true);
    await notice(world, /is guarded/);
    await world.type("canary member1 --tag v2");
    await world.shows("healthy at canary");
  });

  it("a guard that was set before goes on holding, and is no longer vouched for", async () => {
    const world = await openGuarded();
    expect(await world.ask("status")).toContain("Guarded.");
    // Two missing generations are equal, which is no sign that the controller has acted.
    await drop(world, "generation", "observedGeneration");
    await reflectAnew(world, "generation", false);

    await notice(world, /guard of \S+ stays, but no release can pass it/);
    await expect.poll(() => world.ask("status"), { interval: 600 }).toMatch(CAUSE);
    expect(await world.ask("status")).not.toContain("Guarded.");
    expect(await world.ns.list("OverridePolicy")).toHaveLength(1);
  });

  it.each(["canary", "rolling"])("a %s that has started is held at once, and its abort ends", async (strategy) => {
    const world = await openFastWorld();
    await drop(world, "resourceTemplateGeneration");
    await world.type(`${strategy} member1 --tag v2`);

    await world.shows(/Held by member1: Karmada reflects no generation/);
    await expect.poll(() => world.pods("member1")).toEqual(strategy === "canary" ? { v1: 2, v2: 1 } : { v2: 2 });
    expect(buttonsOf(world.card()).join()).not.toMatch(/Promote|Finalize/);
    await world.type("abort");

    const card = await world.ends("aborted");
    await expect.poll(world.fleetPods).toEqual(STABLE);
    // A canary is gone when its Work is, which needs no generation.
    expect(card.includes("unverified"), card).toBe(strategy === "rolling");
    expect(await toldOf(world)).not.toMatch(strategy === "canary" ? /is healthy/ : /is healthy|is back on/);
  });

  it("a rollback brings the old pods back, and is saved once that is mended", async () => {
    const world = await openFastWorld();
    await ship(world, "v2");
    const mend = await drop(world, "resourceTemplateGeneration");
    await reflectAnew(world, "resourceTemplateGeneration", false);
    await world.type("rollback");

    await world.shows(/Held by member1.*: Karmada reflects no generation/);
    await expect.poll(world.fleetPods).toEqual(STABLE);
    await mend();
    await reflectAnew(world, "resourceTemplateGeneration", true);
    await world.ends("rolled back");
    expect(world.fleetPods()).toEqual(STABLE);
  });

  it("the abort of a wave keeps its limits, and calls the cluster unverified", async () => {
    const world = await openFastWorld({ objects: sixEach({ replicas: 4 }) });
    await world.type("wave member1 50,100 --tag v2");
    await world.offered(/to 100%/);
    const witness = world.ns.witness();
    await drop(world, "resourceTemplateGeneration");
    await world.type("abort");

    expect(await world.ends("aborted")).toContain("member1 was skipped and is unverified");
    await expect.poll(world.fleetPods).toEqual(everywhere({ v1: 4 }));
    expectWithinLimits(witness, 4, 5);
    expect(await toldOf(world)).not.toContain("is back on");
  });
});
