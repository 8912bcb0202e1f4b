// Three replicas, a Redis with AOF and many rollouts under random faults. The seed fixes which faults are tried and
// what is rolled out; where each one lands is up to the processes.
import { expect, it, onTestFinished } from "vitest";
import { readAudit } from "../../src/store/audit.js";
import { sightingOf } from "../../src/store/sightings.js";
import { REDIS_SERVER } from "../support/programs.js";
import { WAYS } from "./chaos/apps.js";
import {
  expectGuardHeld,
  expectNothingLeft,
  expectRequestsCountOnce,
  expectWholeRecords,
  groupedBy,
} from "./chaos/checks.js";
import { faultsOf } from "./chaos/faults.js";
import { featuresIn } from "./chaos/features.js";
import { followPosts, followWrites } from "./chaos/ledger.js";
import { openStage } from "./chaos/stage.js";
import { Storm } from "./chaos/storm.js";
import { progress, summary } from "./chaos/summary.js";
import { trace } from "./chaos/trace.js";
import { until } from "./chaos/waiting.js";
import { WITHOUT_REDIS } from "./support.js";

const FAULTS = Number(process.env.CHAOS_FAULTS ?? 30);
const SEED = Number(process.env.CHAOS_SEED ?? 1);
const PER_SECOND = Number(process.env.CHAOS_RATE ?? 5.5);
const APPS = FAULTS < 100 ? 5 : WAYS.length;
/** Kills with nothing else going wrong, to time what a kill alone costs. */
const LONE_KILLS = Math.min(6, Math.floor(FAULTS / 400));
/** On a slow machine the faults wait for the rollouts, or most would hit the same few. */
const FAULTS_PER_ROLLOUT = 20;
/** No kind of fault may be rarer than one in so many. */
const RAREST = 1000;
/** Rollouts in which an app may try to reach its features once the faults are over. */
const MOST_TRIES = 4;
const PROGRESS_MS = 30_000;

type Stage = Awaited<ReturnType<typeof openStage>>;

async function rollOutUnderFaults(stage: Stage, stop: AbortController) {
  const { world, redis, actors, replicas, recoveries, random } = stage;
  const allAreUp = () => until("all replicas are up", () => replicas.idle().length === 3);
  await allAreUp();
  // Until the bot has seen its guard in force, a write may pass, or be taken for one from before the guard.
  for (const { app } of actors.filter(({ app }) => app.way.guard))
    await until(`${app.name}'s guard`, async () => (await sightingOf(redis, app.name))?.approved);

  const began = Date.now();
  const storm = new Storm(faultsOf(stage), random, (error) => stop.abort(error));
  const ended = () => actors.flatMap((actor) => actor.ended);
  const ticker = setInterval(() => console.log(progress(storm.total, ended().length, began)), PROGRESS_MS);
  onTestFinished(() => clearInterval(ticker));
  let isStorming = true;
  const acting = actors.map(async (actor) => {
    while (isStorming && !stop.signal.aborted) await actor.rollOut();
    for (let tries = 0; tries < MOST_TRIES && !actor.hasGoneFar() && !stop.signal.aborted; tries++)
      await actor.rollOut();
  });
  for (const each of acting) each.catch((error: unknown) => stop.abort(error));

  while (recoveries.timed.length < LONE_KILLS && !stop.signal.aborted)
    await storm.inject("kill -9 between a record and its write").then(allAreUp);
  const lone = recoveries.timed.splice(0);
  await storm.deal(FAULTS, PER_SECOND, () => (ended().length + 3) * FAULTS_PER_ROLLOUT, stop.signal);
  // Silent watches would otherwise be given up only after their timeout.
  world.fleet.sandbox!.dropWatches();
  await storm.complete(stop.signal);
  isStorming = false;
  await Promise.all([...acting, storm.passed()]);
  await allAreUp();
  clearInterval(ticker);

  const { counts, total } = storm;
  const { timed: among, untimed } = recoveries;
  const features = featuresIn(ended(), FAULTS);
  const details = summary({ counts, ended: ended(), features, lone, among, untimed });
  console.log(`Seed ${SEED}, ${APPS} apps, ${progress(total, ended().length, began)}\n${details}`);
  return [...features, ...Object.entries(counts).map(([name, count]) => ({ name, count, least: FAULTS / RAREST }))];
}

async function expectNothingLost(stage: Stage, stop: AbortController) {
  const { world, redis, actors, replicas } = stage;
  const [writes, posts] = [followWrites(world), followPosts(world, stage.thaws)];
  const reached = await rollOutUnderFaults(stage, stop);

  expect(replicas.crashes).toEqual([]);
  for (const actor of actors) await expectGuardHeld(actor);
  for (const actor of actors) await expectNothingLeft(world, actor);
  await expect.poll(() => redis.exists("rollout-bot:undelivered", "rollout-bot:open", "rollout-bot:due")).toBe(0);
  const audit = [];
  for await (const entry of readAudit(redis)) audit.push(entry);
  const [entriesBy, entriesOf] = [groupedBy(audit, ({ by }) => by), groupedBy(audit, ({ rollout }) => rollout)];
  for (const actor of actors) {
    expectRequestsCountOnce(world, entriesBy, actor);
    expectWholeRecords(entriesOf, posts(), writes, actor);
  }
  expect(audit.filter(({ kind }) => kind === "ending")).toHaveLength(actors.flatMap(({ ended }) => ended).length);
  expect(
    reached.filter(({ count, least }) => count < least),
    "reached too seldom",
  ).toEqual([]);
}

it.skipIf(!REDIS_SERVER)(
  `loses nothing under ${FAULTS} faults (seed ${SEED})${WITHOUT_REDIS}`,
  async () => {
    // The first breach ends the run, while the log still ends with what led to it.
    const stop = new AbortController();
    const breached = new Promise<never>((_, reject) =>
      stop.signal.addEventListener("abort", () => reject(stop.signal.reason)),
    );
    const stage = await openStage(WAYS.slice(0, APPS), SEED, (text) => {
      trace(`breach: ${text}`);
      stop.abort(new Error(text));
    });
    onTestFinished(() => {
      stage.replicas.stopRestarting();
      // A replica that is dead or frozen cannot acknowledge.
      const { violations } = stage.world.slack;
      violations.splice(0, Infinity, ...violations.filter((each) => !each.includes("not acknowledged")));
    });
    await Promise.race([breached, expectNothingLost(stage, stop)]);
  },
  400_000 + FAULTS * 2000,
);
