import { expect, it } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { APP } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { serveLogs } from "../support/servers.js";
import { DEPLOYER, openWorld, SECOND, VIEWER } from "../support/world.js";
import { clicked, expectAnswers, prompted, recorded, sent } from "./support.js";

it("counts a command or a click once, and tells a stale one what happened since", async () => {
  const world = await openWorld();
  const typed = await world.type("canary member1 --tag v2");
  await typed.redeliver();
  const first = await world.offered(/Promote member1/);
  const click = await world.slack.click(SECOND, first, /Promote member1/);
  await click.redeliver();
  await world.offered(/Promote member2/);
  expect(await clicked(world, first, /Promote member1/)).toMatch(/out of date[^]*<@U0SECOND> clicked Promote member1/);
  expect(await clicked(world, first, /Finalize/)).toContain("out of date");
  expect(world.answers(SECOND)).toEqual([]);
  expect(await recorded(world, "command")).toHaveLength(2);

  const second = await world.offered(/Promote member2/);
  await Promise.all([world.slack.click(DEPLOYER, second, /Finalize/), world.slack.click(SECOND, second, /Promote/)]);
  await expect.poll(() => recorded(world, "refusal")).toHaveLength(3);
  expect(await recorded(world, "command")).toHaveLength(3);
  // Abort alone counts on a card that lags.
  await world.slack.click(DEPLOYER, first, /Abort/);
  await world.ends("aborted");

  await typed.redeliver();
  expect(await world.ask("status")).toContain("No open rollout");
  expect(world.cards()).toHaveLength(1);
  await world.type("canary member3 --tag v3");
  await world.offered(/Promote member3/);
  expect(await clicked(world, second, /Abort/)).toMatch(/out of date(?![^]*member3 --tag)/);
});

it("pauses, resumes, retries and skips", async () => {
  const world = await openWorld({ config: { onFailure: "pause" } });
  await world.type("canary member1 --tag missing-only-member2");
  await world.offered(/Promote member1/);
  await expectAnswers(world, {
    resume: "not paused",
    retry: "nothing to retry",
    "abort member3": "not in member3",
    "pause --reason lunch": "Paused",
    pause: "paused already",
    promote: /paused: lunch\nResume, retry or abort/,
    status: /2 `v1`, 1 `missing-only-member2` · canary: member1[^]*paused/,
    "resume ": "Resumed",
    "canary member2 --deadline 1s": "queued",
  });
  await world.offered(/Retry/);
  await expectAnswers(world, { resume: "member2 failed. Use `retry`", retry: "Trying member2 again" });
  await world.shows(/healthy|not ready|starting|waiting for pods/);
  await world.offered(/Retry/);
  expect(await world.ask("skip member2 --reason no mirror")).toContain("Going on without member2");
  await world.offered(/Promote member1/);
  expect(await world.ask("skip member2 --reason again")).toContain("skipped already");
});

it("goes on without a cluster that the app has left while it was away", async () => {
  const world = await openWorld();
  await world.type("canary member1,member3 --tag v2");
  await world.offered(/Promote member1/);
  world.fleet.sandbox!.setReady("member3", false);
  await world.ns.apply(probeApp({ clusters: ["member1", "member2"] })[2]);
  await expect.poll(world.thread).toContain("member3 no longer runs the app");
  await world.type("finalize --wait 0");
  await world.shows("finalized");
  expect([world.pods("member1"), world.pods("member2")]).toEqual([{ v2: 3 }, { v2: 3 }]);
});

it("pages through history, and shows each person what waits for them", async () => {
  const world = await openWorld();
  const home = async (user: string) => {
    await world.slack.openHome(user);
    return world.until(() => (expect(world.slack.home(user)).toBeDefined(), textOf(world.slack.home(user))));
  };
  expect(await world.ask("history")).toContain("no rollout yet");
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
  expect(await home(DEPLOYER)).toMatch(/Waiting for you\n.*http-probe-app[^]*`v1`: member2, member3/);
  expect(await home(VIEWER)).not.toContain(APP);
  await world.type("abort --reason slow");
  await world.ends("aborted");

  // Eleven real rollouts would take too long, so the one ending is stored again.
  const [key] = await world.redis.keys("*ending*");
  const [entry] = await world.redis.lrange(key, 0, 0);
  await world.redis.rpush(key, ...Array<string>(10).fill(entry));
  const first = await prompted(world, "history");
  expect(textOf(first).match(/<http[^|]+\|\w+> aborted by <@U0DEPLOYER>/g)).toHaveLength(10);
  expect(buttonsOf(first)).toEqual(["Older"]);
  const click = await world.slack.click(DEPLOYER, first, /Older/);
  await expect.poll(() => world.answers(DEPLOYER).at(-1)).toMatch(/page 2\n.*aborted.*\n> slow$/);
  await click.redeliver();
  expect(await world.ask("history --page 3")).toContain("has no page 3");
  expect(world.answers(DEPLOYER).at(-2)).toContain("page 2");
});

it("gives logs to the deployer who asks, and to nobody else", async () => {
  const world = await openWorld({ noBot: true });
  await serveLogs(world, () => "starting with DB_PASSWORD=hunter2\npanic: <!channel> is nil\n");
  await world.runBot();
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
  await expectAnswers(world, {
    "logs member1": /-rollout-.* in member1[^]*DB_PASSWORD=\[hidden\]\npanic: &lt;!channel&gt; is nil/,
    "logs member2": "No pod of an open rollout is in member2",
    "logs all": "takes one cluster",
  });
  expect(sent(world).match(/panic/g)).toHaveLength(1);
  expect(JSON.stringify(await world.audit())).not.toContain("panic");
});
