import { describe, expect, it } from "vitest";
import { textOf } from "../../src/sandbox/slack/index.js";
import { Deliveries } from "../../src/store/deliveries.js";
import { CHANNEL, CLOSED_CHANNEL, DEPLOYER, SECOND, type World } from "../support/world.js";
import {
  CANARY,
  expectWholeThread,
  isWrite,
  openFastWorld,
  readiness,
  STABLE,
  startCanary,
  recordWrites,
} from "./support.js";

const hasEnded = (world: World) => async () => (await world.audit()).some(({ kind }) => kind === "ending");

describe("Slack", () => {
  it("has the card before Karmada has the first write, however long that takes", async () => {
    const world = await openFastWorld();
    const cardsAtWrites: number[] = [];
    world.fleet.sandbox!.intercept((request) => {
      if (isWrite(request)) cardsAtWrites.push(world.cards().length);
      return undefined;
    });
    const refusals = [{ status: 429, retryAfter: 1 }];
    world.slack.intercept(({ method }) => (method === "chat.postMessage" ? refusals.shift() : undefined));

    await startCanary(world);
    expect(refusals).toEqual([]);
    expect(new Set(cardsAtWrites)).toEqual(new Set([1]));
  });

  it("may lose the reply to every post and to edits: there is one card, and each line once", async () => {
    const world = await openFastWorld();
    let edits = 0;
    world.slack.intercept(({ method }) =>
      method === "chat.postMessage" || (method === "chat.update" && edits++ === 0) ? "lose-reply" : undefined,
    );
    await startCanary(world);
    await expectWholeThread(world);
    expect(world.cards()).toHaveLength(1);
  });

  it("may keep a bot from reading threads: a line whose post failed unconfirmed still gets there", async () => {
    const world = await openFastWorld();
    const failures = [{ status: 500 }];
    world.slack.intercept(({ method, args }) => {
      if (method === "conversations.replies") return { error: "not_allowed_token_type" };
      return method === "chat.postMessage" && args.thread_ts ? failures.shift() : undefined;
    });
    await startCanary(world);
    await expectWholeThread(world);
    expect(failures).toEqual([]);
  });

  it("may be away altogether, which stops neither an undo nor the record, and hears of it all afterwards", async () => {
    const world = await openFastWorld();
    await world.type("canary member1 --tag v2-crash");
    await world.until(() => expect(world.card()).toBeDefined());
    const mend = world.slack.intercept(() => ({ status: 503 }));
    await world.ns.remove("Deployment", "http-probe-app");
    await expect.poll(hasEnded(world)).toBe(true);
    expect(await world.leftovers()).toEqual([]);

    mend();
    await world.ends("failed and was undone");
    await expectWholeThread(world);
  });

  it("may deliver a command and a click twice, to two replicas, and each counts once", async () => {
    const world = await openFastWorld();
    await world.runBot();
    await (await world.type("canary member1 --tag v2")).redeliver();
    await (await world.slack.click(DEPLOYER, await world.offered(/Promote member1/), /Promote/)).redeliver();
    await world.offered(/Promote member2/);

    const asked = (await world.audit()).filter(({ by }) => by).map(({ text }) => text);
    expect(asked).toEqual([
      "typed `/rollout canary member1 --tag v2`",
      expect.stringMatching(/^clicked Promote member1/),
    ]);
    expect(world.cards()).toHaveLength(1);
  });

  it("may bring Promote and Abort from two people at once, and the abort has the last word", async () => {
    const world = await openFastWorld();
    await world.runBot();
    await startCanary(world);
    const card = world.card();
    await Promise.all([world.slack.click(DEPLOYER, card, /Promote/), world.slack.click(SECOND, card, /Abort/)]);

    await world.ends("aborted");
    await expect.poll(world.fleetPods).toEqual(STABLE);
  });

  it("may apply an edit after later ones, when the bot has given up on it: the card ends right", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    const hasAborted = world.until(() => expect(world.card()?.text).toMatch(/: aborted$/));
    const stop = world.slack.intercept(async ({ method }) => {
      if (method !== "chat.update") return undefined;
      stop();
      await hasAborted;
      return undefined;
    });
    await world.type("pause");
    await world.until(() => expect(world.thread()).toContain("/rollout pause"));
    await world.type("abort");
    await hasAborted;
    await world.shows(/: paused/);
    await world.shows(/: aborted/);
  });

  it("may refuse the Web API: a worker, which has no socket, is unready meanwhile", async () => {
    const world = await openFastWorld({ noBot: true });
    const { port } = await world.runBot("worker");
    const mend = world.slack.intercept(() => ({ status: 500 }));
    await expect.poll(() => readiness(port)).toMatchObject({ status: 503, slack: expect.stringContaining("500") });
    mend();
    await expect.poll(() => readiness(port)).toMatchObject({ status: 200, slack: "ok" });
  });

  it("may drop the socket or ask for a new one: the bot is unready until it has one again", async () => {
    const world = await openFastWorld();
    const mend = world.slack.intercept(({ method }) =>
      method === "apps.connections.open" ? { status: 500 } : undefined,
    );
    world.slack.dropSockets();
    await expect
      .poll(() => readiness(world.bot.port))
      .toMatchObject({ status: 503, slack: "the socket is not connected" });
    mend();
    await expect.poll(() => readiness(world.bot.port)).toMatchObject({ status: 200 });

    const opened = () => world.slack.calls.filter(({ method, ok }) => ok && method === "apps.connections.open").length;
    const before = opened();
    world.slack.askToReconnect();
    await expect.poll(() => [opened(), world.slack.connections()]).toEqual([before + 1, 1]);
    expect(await world.ask("status")).toContain("http-probe-app");
  });

  it("may let an old edit land after a newer one, and the card still ends right", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    await expectWholeThread(world);
    const late = await new Promise<() => void>((resolve) => {
      const stop = world.slack.intercept(({ method }) => {
        if (method !== "chat.update") return undefined;
        stop();
        return new Promise((release) => resolve(() => release(undefined)));
      });
      void world.type("abort");
    });
    // As if the worker were frozen, its job is no longer in the way of the next.
    await expect.poll(hasEnded(world)).toBe(true);
    await world.redis.del(await world.redis.keys("rollout-bot:queue:deliver:de:*"));
    await world.ends("aborted");

    const edits = () => world.slack.calls.filter(({ method }) => method === "chat.update").length;
    const before = edits();
    late();
    await expect.poll(edits).toBeGreaterThan(before);
    await world.ends("aborted");
  });
});

describe("the card", () => {
  it("is posted again if someone deletes it", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    world.slack.deleteMessage(CHANNEL, world.card()!.ts);
    await world.type("abort");
    await world.ends("aborted");
    await expect.poll(world.thread).toContain("Aborted");
    expect(world.cards()).toHaveLength(1);
  });

  it("catches up when its channel is no longer archived, and the rollout has gone on meanwhile", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    world.slack.archive(CHANNEL);
    await world.type("promote");
    await expect.poll(() => world.slack.calls.map(({ error }) => error)).toContain("is_archived");
    await expect.poll(world.fleetPods).not.toEqual(CANARY);

    world.slack.archive(CHANNEL, false);
    await world.type("abort");
    await world.ends("aborted");
    await expectWholeThread(world);
  });

  it("does not appear after its rollout was called off, though the bot has been invited since", async () => {
    const world = await openFastWorld();
    const refusals = [{ error: "not_in_channel" }];
    world.slack.intercept(({ method }) => (method === "chat.postMessage" ? refusals.shift() : undefined));

    await world.type("canary member1 --tag v2");

    await expect.poll(hasEnded(world)).toBe(true);
    await expect.poll(() => new Deliveries(world.redis).backlog()).toBe(0);
    expect(world.cards()).toEqual([]);
  });

  it("cannot be posted where the bot is no member, so nothing is written and the sender is told", async () => {
    const world = await openFastWorld({ config: { channel: CLOSED_CHANNEL } });
    const writes = recordWrites(world);
    const answer = await world.answerTo(DEPLOYER, () =>
      world.type("canary member1 --tag v2", DEPLOYER, CLOSED_CHANNEL),
    );
    expect(textOf(answer)).toMatch(/not_in_channel.*nothing was started.*\/invite/);
    await expect.poll(hasEnded(world)).toBe(true);
    expect(writes).toEqual([]);
  });
});
