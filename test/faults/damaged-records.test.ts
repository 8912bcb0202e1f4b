import { expect, it } from "vitest";
import { GUARD_ANNOTATION, RECORD_ANNOTATION } from "../../src/karmada/names.js";
import { pack, unpack } from "../../src/karmada/packing.js";
import { unpackGuard } from "../../src/karmada/record-shapes.js";
import { textOf } from "../../src/sandbox/slack/index.js";
import { APP } from "../support/fleet-objects.js";
import { openGuarded } from "../support/guard.js";
import { probeApp } from "../support/probe-app.js";
import { DEPLOYER, OTHER_CHANNEL, type World } from "../support/world.js";
import { openFastWorld, runCli, STABLE, startCanary } from "./support.js";

async function policyWith(world: World, annotation: string, app = APP) {
  const policies = await world.ns.list("OverridePolicy");
  return policies.find(({ metadata }) => metadata.annotations?.[annotation] && metadata.name.includes(app));
}

async function spoil(world: World, annotation: string, edit: (record: any) => object, app = APP) {
  const { name, annotations } = (await policyWith(world, annotation, app)).metadata;
  const value = pack(edit(JSON.parse(unpack(annotations[annotation]))));
  await world.ns.patch("OverridePolicy", name, { metadata: { annotations: { [annotation]: value } } });
}

/** It claims to be the latest. */
const withoutSpec = (record: any) => ({
  ...record,
  spec: null,
  status: { ...record.status, objects: { canary: { sequence: 99 } } },
});

async function abortByHand(world: World) {
  const cli = runCli({ KUBECONFIG: world.env.KUBECONFIG }, "abort", "--app", APP);
  expect(await cli.exited, cli.output()).toBe(0);
  await expect.poll(world.fleetPods).toEqual(STABLE);
  return cli.output();
}

it("recovers a rollout, and aborts it from the command line, by the policies whose record is sound", async () => {
  const world = await openFastWorld();
  await startCanary(world);
  await world.bot.stop();
  await spoil(world, RECORD_ANNOTATION, withoutSpec);
  await world.redis.flushall();
  const bot = await world.runBot();
  await world.offered(/Resume/);
  await bot.stop();
  expect(await abortByHand(world)).toMatch(/Passing over .*damaged: spec is not/);
});

it.each(["Slack", "the command line"])("aborts from %s under a guard whose record is damaged", async (from) => {
  const world = await openGuarded();
  const guard = async () =>
    unpackGuard((await policyWith(world, GUARD_ANNOTATION)).metadata.annotations[GUARD_ANNOTATION]);
  const { approved } = await guard();
  await startCanary(world);
  if (from !== "Slack") await world.bot.stop();
  await spoil(world, GUARD_ANNOTATION, (record) => ({ ...record, approved: [] }));
  await (from === "Slack" ? world.type("abort").then(() => world.ends("aborted")) : abortByHand(world));
  expect(world.fleetPods()).toEqual(STABLE);
  expect(await guard()).toMatchObject({ approved, rejected: [expect.any(String)] });
});

it("shows and unguards an app while another's guard is damaged", async () => {
  const world = await openGuarded(
    {},
    {
      objects: [...probeApp(), ...probeApp({ name: "cart" })],
      otherApps: { cart: { guard: true, channel: OTHER_CHANNEL } },
    },
  );
  await expect.poll(() => policyWith(world, GUARD_ANNOTATION, "cart")).toBeDefined();
  await spoil(world, GUARD_ANNOTATION, () => [], "cart");
  await expect
    .poll(() => world.ask("status", DEPLOYER, OTHER_CHANNEL), { interval: 600 })
    .toMatch(/guard-.*is damaged/);
  await world.slack.openHome(DEPLOYER);
  await expect.poll(() => world.slack.home(DEPLOYER)).toBeDefined();
  expect(textOf(world.slack.home(DEPLOYER)!)).toContain(APP);

  await world.bot.stop();
  const cli = runCli({ KUBECONFIG: world.env.KUBECONFIG }, "unguard", "--app", APP);
  expect(await cli.exited, cli.output()).toBe(0);
  expect(cli.output()).toMatch(/Passing over .*cart-guard[^]*The guard is removed/);
});
