// Writes at random moments around all that opens or ends a rollout. GUARD_SEED changes the moments.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, vi } from "vitest";
import { seededRandom } from "../../src/sandbox/karmada/clock.js";
import { buttonsOf, type Message, textOf } from "../../src/sandbox/slack/index.js";
import { startProcess } from "../faults/support.js";
import { end } from "../support/programs.js";
import { DEPLOYER, type World } from "../support/world.js";
import { appAt, delivered, expectGuarded, latestOffer, offerOf, openInstalled, tagOf } from "./guarded.js";
import { helmUpgrade, kubectlApply } from "./pipeline.js";

const SEED = Number(process.env.GUARD_SEED ?? 1);
const ROUNDS = 8;
/** Around each start and each end. With the write that opens a round, that makes 25. */
const BURST = { helm: 2, kubectl: 10 };
const CLUSTERS = ["member1", "member2"];

const appOf = (tag: string) => appAt(tag, { replicas: 1, clusters: CLUSTERS });
/** A diff goes from an older write to a newer one. */
const newestTagIn = (message: Message | undefined) =>
  textOf(message)
    .match(/\bw\d{3}\b/g)
    ?.sort()
    .at(-1);

/** Judges each pod by the tags that were allowed when it appeared. Only the test's own clicks allow one. */
function ledgerOf(world: World, first: string) {
  const witness = world.ns.witness();
  const judged = new Set<string>();
  let allowed = [first];
  function allowOnly(...tags: string[]) {
    for (const [member, { started }] of Object.entries(witness.report())) {
      for (const pod of started.filter(({ name }) => !judged.has(`${member}/${name}`))) {
        expect(allowed, `the tags allowed when ${pod.name} started in ${member}`).toContain(tagOf(pod));
        judged.add(`${member}/${pod.name}`);
      }
    }
    allowed = tags;
  }
  return { allowOnly, allow: (tag: string) => allowOnly(...allowed, tag), judged };
}

it(`200 writes around kills, starts, aborts and finalizes start no unapproved pod (seed ${SEED})`, async () => {
  const [writerRandom, random] = [seededRandom(SEED), seededRandom(SEED + 1)];
  let approved = "w000";
  const world = await openInstalled((each) => helmUpgrade(each, appOf(approved)), {
    // The default soak between clusters would only add idle time.
    config: { steps: ["canary member1"], rolloutStrategy: { type: "All", all: { minSuccessTime: "0s" } } },
  });
  const ledger = ledgerOf(world, approved);
  let bot = await startProcess(world.env);
  await expectGuarded(world);
  const seen = { writes: 0, whileDown: 0, whileEnding: 0, kills: 0 };
  let isDown = false;

  async function write(tool: keyof typeof BURST) {
    const tag = `w${String(++seen.writes).padStart(3, "0")}`;
    // The two tools take the image from each other.
    if (tool === "helm") await helmUpgrade(world, appOf(tag), "--force-conflicts");
    else await kubectlApply(world, appOf(tag).slice(0, 1), "--force-conflicts", "--validate=false");
    seen.whileDown += Number(isDown);
    seen.whileEnding += Number(/^.*: (aborting|finalizing|updating pods)\n/.test(textOf(world.card())));
    return tag;
  }

  /** Both tools at once, each with its pauses spread over about 2 s. */
  function burst() {
    const writers = (["helm", "kubectl"] as const).map(async (tool) => {
      const pauses = Array.from({ length: BURST[tool] }, () => (writerRandom() * 4000) / BURST[tool]);
      for (const pause of pauses) await sleep(pause).then(() => write(tool));
    });
    return Promise.all(writers);
  }

  async function kill() {
    await sleep(random() * 1200);
    await end(bot.child);
    expect(bot.child.signalCode, bot.output()).toBe("SIGKILL");
    seen.kills++;
    isDown = true;
    bot = await startProcess(world.env);
    isDown = false;
  }

  /** Clicks amid writes. A click may find its revision superseded or die with the bot, so it is made until it took. */
  async function amidWrites(click: () => Promise<unknown>, took: () => boolean, withKill: boolean) {
    const [clickAfter, writeAfter] = [random() * 600, random() * 600];
    const clicking = sleep(clickAfter)
      .then(click)
      .then(() => (withKill ? kill() : undefined));
    await Promise.all([clicking, sleep(writeAfter).then(burst)]);
    await vi.waitFor(
      async () => {
        if (!took()) await click();
        expect(took(), textOf(world.card())).toBe(true);
      },
      { timeout: 60_000, interval: 500 },
    );
  }

  for (let round = 0; round < ROUNDS; round++) {
    await offerOf(world, await write(round % 2 ? "kubectl" : "helm"));
    const [before, clicked] = [world.card()?.ts, new Set<string | undefined>()];
    async function start() {
      const offer = latestOffer(world, /^Start/);
      if (!offer) return;
      clicked.add(newestTagIn(offer));
      ledger.allow(newestTagIn(offer)!);
      await world.slack.click(DEPLOYER, offer, /^Start/);
    }
    await amidWrites(start, () => world.card()?.ts !== before, round % 4 < 2);
    const tag = newestTagIn(world.card())!;
    expect([...clicked]).toContain(tag);
    ledger.allowOnly(approved, tag);
    await expect.poll(() => world.pods("member1")).toEqual({ [approved]: 1, [tag]: 1 });

    // Buttons, which belong to one rollout: a typed command that came late could take the next held revision.
    const [button, outcome] = round % 2 ? ([/Finalize/, "finalized"] as const) : ([/Abort/, "aborted"] as const);
    await world.offered(button);
    async function finish() {
      const card = world.card();
      if (buttonsOf(card).some((label) => button.test(label))) await world.slack.click(DEPLOYER, card, button);
    }
    await amidWrites(finish, () => textOf(world.card()).includes(`: ${outcome}\n`), round % 4 >= 2);
    await world.ends(outcome);
    if (outcome === "finalized") approved = tag;
    expect(CLUSTERS.map((member) => world.pods(member))).toEqual(CLUSTERS.map(() => ({ [approved]: 1 })));
    ledger.allowOnly(approved);
  }

  await delivered(world);
  ledger.allowOnly();
  const outcomes = world.cards().map((card) => /: (.*)/.exec(textOf(card))?.[1]);
  expect(outcomes).toEqual(Array.from({ length: 4 }, () => ["aborted", "finalized"]).flat());
  expect(seen).toMatchObject({ writes: 200, kills: 8 });
  expect(seen.whileEnding).toBeGreaterThanOrEqual(8);
  expect(seen.whileDown).toBeGreaterThanOrEqual(8);
  // A canary each round, and a pod in each cluster for each finalize.
  expect(ledger.judged.size).toBeGreaterThanOrEqual(ROUNDS + 4 * CLUSTERS.length);
});
