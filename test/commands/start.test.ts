import { readFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, it, onTestFinished } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { openFleet } from "../support/fleet.js";
import { APP, V2 } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { CHANNEL, DEPLOYER, openWorld, SECOND } from "../support/world.js";
import { clicked, configMap, expectUntouched, prompted, recorded } from "./support.js";

const documents = (objects: object[]) => objects.map((object) => dump(object)).join("---\n");

describe("the manifest", () => {
  it("gives a bare command its release over signed HTTP, and needs a confirmation once undone", async () => {
    const files = { "app.yaml": `\uFEFF${documents(probeApp({ image: V2 })).replaceAll("\n", "\r\n")}` };
    const world = await openWorld({ http: true, config: { manifest: "app.yaml" }, files });
    await world.type("canary member1");
    expect(textOf(await world.offered(/Promote member1/))).toMatch(/`v1` → `v2`[^]*from manifest app.yaml/);
    expect(textOf(world.card())).not.toContain("no traffic");
    await world.click(/Abort/);
    await world.ends("aborted");

    const question = await prompted(world, "canary member1");
    expect(textOf(question)).toMatch(/was undone in rollout \w+. Starting it may be a downgrade/);
    expect(world.cards()).toHaveLength(1);
    expect(await clicked(world, question, /Start anyway/)).toContain("Started");
    await expect.poll(() => world.cards().length).toBe(2);
  });

  it("has its other changes listed, and its other spellings not", async () => {
    const autoscaler = (averageValue: unknown, cpu: unknown) => ({
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { name: "other" },
      spec: {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "other" },
        maxReplicas: 2,
        metrics: Object.entries({ memory: averageValue, cpu }).map(([name, value]) => ({
          type: "Resource",
          resource: { name, target: { type: "AverageValue", averageValue: value } },
        })),
      },
    });
    const objects = [...probeApp(), configMap("settings", { ratio: "1", gone: "x" }), autoscaler("512Mi", "1")];
    const world = await openWorld({ objects, config: { manifest: "app.yaml" } });
    const exported = await world.ns.get("Deployment", APP);
    exported.metadata.resourceVersion = "1";
    exported.spec.template.spec.containers[0].image = V2;
    Object.assign(exported.spec, { paused: false, minReadySeconds: 0 });
    const plan = async (...more: object[]) => {
      await world.write("app.yaml", documents([exported, ...probeApp().slice(1), ...more]));
      return prompted(world, "plan canary member1");
    };

    const same = await plan(objects[3], autoscaler("0.5Gi", 1));
    expect(buttonsOf(same), textOf(same)).toEqual(["Start", "Show policies"]);
    exported.spec.replicas = 9;
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { a: "hunter2" } };
    expect(textOf(await plan(configMap("settings", { ratio: "1.0" }), autoscaler("500M", 1), secret))).toContain(
      `Deployment ${APP} (spec.replicas), ConfigMap settings (data.ratio, data.gone), HorizontalPodAutoscaler other (spec.metrics.0.resource.target.averageValue), Secret db (new).`,
    );
    expect(buttonsOf(await prompted(world, "canary member1"))).toEqual(["Start anyway"]);
    await expectUntouched(world);
  });
});

it("asks in a form for the app and the release, and notes a canary without traffic", async () => {
  const [deployment, , policy] = probeApp({ name: "worker" });
  const world = await openWorld({ objects: [...probeApp(), deployment, policy], otherApps: { worker: {} } });
  const form = () =>
    world.until(() => (expect(world.slack.modal(DEPLOYER)).toBeDefined(), textOf(world.slack.modal(DEPLOYER))));
  expect(await world.ask("history")).toContain(`several apps: ${APP}, worker`);

  await world.type("canary member1");
  expect(await form()).toContain("App");
  await world.slack.submit(DEPLOYER, { app: "worker" });
  await expect.poll(() => textOf(world.slack.modal(DEPLOYER))).toContain("knows of no new release");
  expect((await world.slack.submit(DEPLOYER)).errors).toEqual({ tag: "Give a tag, an image or a variable." });
  expect((await world.slack.submit(DEPLOYER, { env: "oops" })).errors).toEqual({ env: "expected NAME=VALUE." });
  const submitted = await world.slack.submit(DEPLOYER, { tag: " v2 ", env: "ROLLOUT_LABEL=<b> c" });
  await submitted.redeliver();

  expect(textOf(await world.offered(/Promote member1/))).toMatch(/worker: healthy[^]*`&lt;b&gt; c`[^]*gets no traffic/);
  expect(await world.ask("abort")).toContain("Undoing");
  expect(world.cards()).toHaveLength(1);
});

it("plans every form of CLUSTERS without a change, and starts only a plan that still holds", async () => {
  const world = await openWorld({ config: { groups: [{ name: "rest", clusters: ["member2", "member3"] }] } });
  await world.fleet.request("PATCH", "/apis/cluster.karmada.io/v1alpha1/clusters/member3", {
    metadata: { labels: { region: "eu" } },
  });
  await expect.poll(() => world.ask("clusters")).toMatch(/member3\* {2}2\/2 ready · `v1` · group rest · `.*region=eu/);
  for (const [clusters, names] of Object.entries({
    "Member2, member1": "member2, member1",
    all: "member2, member3, member1",
    "region=eu": "member3",
    "region!=eu": "member2, member1",
    rest: "member2, member3",
  }))
    expect(await world.ask(`plan canary ${clusters} --tag v2`)).toContain(`• ${names} (1 new, 2 old)`);
  const wave = await prompted(world, "plan wave member1 25,50,100 --tag v2 --wait 1m --policies");
  expect(textOf(wave)).toMatch(
    /`v1` → `v2`[^]*1 new, 1 old[^]*Step 2: 100%[^]*after 1m in good health[^]*kind: OverridePolicy/,
  );
  const any = await prompted(world, "plan canary any:2 --tag v2 --policies");
  expect(textOf(any)).toContain("spreadConstraints");
  await expectUntouched(world);

  expect(await clicked(world, any, /Start/)).toContain("Started");
  await world.offered(/Promote member/);
  expect(world.fleetPods().filter(({ v2 }) => v2)).toHaveLength(2);
  expect(await clicked(world, wave, /Start/)).toMatch(/has changed since this was shown[^]*Since then/);
  expect(await clicked(world, any, /Start/)).toContain("🚫");
  expect((await recorded(world, "command")).filter((text) => text.includes("clicked Start"))).toHaveLength(1);
});

it("offers Replace for another release, also while paused, and abort restores the template's", async () => {
  const world = await openWorld();
  await world.type("rolling member1 --tag v2");
  await world.offered(/Promote member2/);
  expect(await world.ask("rolling member1 --tag v2")).toContain("member1 is there already (all pods updated)");
  await world.ask("pause");
  const question = await prompted(world, "rolling member1 --tag v3", SECOND);
  expect(textOf(question)).toContain("take over the open release's pods*\n• member1 (2 new, 0 old)");
  expect(await clicked(world, question, /Replace/, SECOND)).toContain("Replacing");
  await expect.poll(world.fleetPods).toEqual([{ v3: 2 }, { v1: 2 }, { v1: 2 }]);
  await world.type("abort");
  await world.ends("aborted");
  expect(world.pods("member1")).toEqual({ v1: 2 });
});

it("serves two apps in different contexts", async () => {
  const production = await openFleet();
  onTestFinished(() => production.close());
  const ns = await production.namespace();
  await ns.apply(probeApp());
  await ns.settled();
  const otherApps = { prod: { context: "production", namespace: ns.name, workload: `deployment/${APP}` } };
  const world = await openWorld({ noBot: true, otherApps });
  const renamed = readFileSync(production.kubeconfig, "utf8").replace(/"(karmada-apiserver|sandbox)"/g, '"production"');
  await world.write("production.config", renamed);
  world.env.KUBECONFIG += `:${join(world.dir, "production.config")}`;
  await world.runBot();

  await world.slack.command(DEPLOYER, CHANNEL, "canary member1 --app prod --tag v2");
  await world.shows("prod (production): healthy");
  expect([ns.pods("member1").length, world.ns.pods("member1").length]).toEqual([3, 2]);
  expect(await world.audit()).toContainEqual(
    expect.objectContaining({ app: "prod", context: "production", kind: "command" }),
  );
});
