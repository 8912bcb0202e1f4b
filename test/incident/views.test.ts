// Cards, `status`, the App Home, `history` and the API tell what the members run and who did what.
import { describe, expect, it } from "vitest";
import { parseCommand } from "../../src/commands/parse/command.js";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { clicked, prompted } from "../commands/support.js";
import { holdNext, isWrite, openFastWorld, startCanary } from "../faults/support.js";
import { APP, V2 } from "../support/fleet-objects.js";
import { API_ENV, apiStatus, crash, ship } from "../support/incident.js";
import { probeApp, sixEach } from "../support/probe-app.js";
import { DEPLOYER, LEAD, SECOND, type World } from "../support/world.js";

const home = (world: World) => textOf(world.slack.home(DEPLOYER));

it("`history` names who ended each rollout and why, and marks what was rolled back", async () => {
  const world = await openFastWorld({ objects: probeApp({ replicas: 2, clusters: ["member1"] }) });
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote/);
  await world.ask("abort member1 --reason slow pages", SECOND);
  await world.ends("aborted");
  await world.type("canary member1 --tag missing --deadline 1s");
  await world.ends("failed and was undone");
  await world.type("rolling member1 --tag v3");
  await world.offered(/Finalize/);
  await world.ask("finalize --reason all is well", SECOND);
  await world.ends("finalized");
  await world.ask("rollback --reason it was not");
  await world.ends("rolled back");

  const plain = (await world.ask("history")).replace(/<(http|!date)[^>]*>|(?<=back in )\w+/g, "_");
  expect(plain.split("\n").slice(1)).toEqual([
    "✅ _ rollback finalized by <@U0DEPLOYER> _: image `v3` → `v1`, started by <@U0DEPLOYER>",
    "> it was not",
    "⏪ _ finalized by <@U0SECOND> _, then rolled back in _: image `v1` → `v3`, started by <@U0DEPLOYER>",
    "> all is well",
    "🔴 _ undone by the bot _: image `v1` → `missing`, started by <@U0DEPLOYER>",
    expect.stringMatching(/^> member1 failed: not healthy within 1s/),
    "↩️ _ aborted by <@U0SECOND> _: image `v1` → `v2`, started by <@U0DEPLOYER>",
    "> slow pages",
  ]);
});

describe("every view", () => {
  it("shows the pods that run, not the release that was asked for", async () => {
    const world = await openFastWorld({ objects: sixEach({ clusters: ["member1"] }), env: API_ENV });
    await world.slack.openHome(DEPLOYER);
    await world.type("rolling member1 --tag v3-missing");
    await world.shows("1 not ready, 6 old");
    const seen = "6 `v1`, 1 `v3-missing` not ready · updating";
    expect(await world.ask("status")).toContain(`🟡 ${seen}: member1`);
    expect(await world.ask("clusters")).toContain(`🟡 *member1*  6/6 ready · ${seen}`);
    await expect.poll(() => home(world)).toContain(seen);
    expect((await apiStatus(world)).clusters[0].pods).toEqual({ ready: 0, unready: 1, other: 6 });
  });

  it("shows the release's pods until an undo has replaced them", async () => {
    const world = await openFastWorld();
    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);
    const undo = holdNext(world, isWrite);
    await world.ask("abort");
    await undo.arrived;
    await world.shows(/member1\*  ●●  undoing · 2 new/);
    expect(await world.ask("status")).toContain("🟡 2 `v2` · undoing: member1");
    undo.release();
    await world.ends("aborted");
  });

  it("does not take a replaced release's pods for the new one's", async () => {
    const world = await openFastWorld();
    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);
    await clicked(world, await prompted(world, "rolling member1 --tag v3-missing"), /Replace/);
    await world.shows("1 not ready, 2 of the replaced release");
    expect(await world.ask("status")).toContain("2 `v2`, 1 `v3-missing` not ready");
  });

  it("does not take a template that nobody runs for the running version", async () => {
    const world = await openFastWorld({ objects: sixEach({ clusters: ["member1"] }) });
    const [{ spec }] = sixEach({ image: `${V2}-missing` });
    await world.ns.patch("Deployment", APP, { spec: { template: spec.template } });
    await expect.poll(() => world.ask("status")).toContain("🟡 6 of an earlier version, 1 `v2-missing` not ready");
  });

  it("names the release that waits for approval, and every freeze", async () => {
    const world = await openFastWorld({ config: { approvers: [LEAD] } });
    await startCanary(world);
    await clicked(world, await prompted(world, "canary member1 --tag v3"), /Replace/);
    await world.offered(/Approve/);
    await world.slack.openHome(DEPLOYER);
    await world.ask("freeze --reason the sale");
    await world.ask("freeze --for 1h --reason an audit", SECOND);
    const views = async () => [await world.ask("status"), home(world)];
    const shown = expect.stringMatching(/the sale[^]*an audit[^]*`v1` → `v3`, to replace image `v1` → `v2`/);
    await expect.poll(views, { interval: 500 }).toEqual([shown, shown]);
  });

  it("stops calling a release failing once it is rolled back", async () => {
    const world = await openFastWorld({ objects: probeApp({ replicas: 1, clusters: ["member1"] }) });
    await ship(world, "v2");
    await crash(world, "v2");
    await world.shows("its pods are failing");
    await world.ask("rollback");
    await world.ends("rolled back");
    expect(await world.ask("status")).toContain("🟢 `v1`: member1\nNo open rollout.");
  });
});

it("a card is not green, and offers no step, when the only cluster tried has failed", async () => {
  const rolloutStrategy = { type: "Progressive", progressive: { maxFailures: 1 } };
  const world = await openFastWorld({ config: { rolloutStrategy } });
  await world.type("canary member1 --tag missing --deadline 1s");
  await world.shows(/^🟠 .*needs a decision[^]*No cluster runs the release; member1 failed/);
  expect(buttonsOf(world.card())).toEqual(["Retry", "Skip member1", "Abort"]);
  expect(await world.ask("promote")).toContain("No step is on offer");
});

it.each([
  ["canary member1 --version v9", "Did you mean `--tag`?"],
  ["canary member1 --region eu", /no option `--region`. It takes/],
  ["rolling all --preview", "Did you mean `plan` before the verb?"],
  ["plan rolling --tag v8", "`/rollout plan rolling CLUSTERS --tag v8`"],
  ["wave 10,50 --tag v8", "`/rollout wave CLUSTERS 10,50 --tag v8`"],
])("the hint for %j leads to no other rollout than was meant", (text, hint) => {
  expect(() => parseCommand(text)).toThrow(hint);
});
