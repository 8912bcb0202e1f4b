// What became of a release. It is all read from the store, so any replica can answer, also after a restart.
import type { App } from "../config/schema.js";
import { standingOf } from "../planner/model/guard.js";
import { rollbackOf } from "../planner/model/history.js";
import { explain } from "../planner/model/reasons.js";
import { currentRelease, type Rollout } from "../planner/model/rollout.js";
import { listOf, targetName } from "../planner/model/words.js";
import type { Services } from "../services.js";
import { candidateOf } from "../store/candidates.js";
import { followedOf } from "../store/followed.js";
import { HELD_PREFIX, liveStanding, statusOfRevision } from "./held.js";
import { ApiError, type Status } from "./protocol.js";
import { type Staging, stagingOf } from "./stagings.js";

const LOOK_BACK = 100;

type Store = Pick<Services, "redis" | "rollouts">;

/** `id` is a staging's, or a rollout's with the number of one of its releases: `k3x9qa.1`. */
export async function statusOf(store: Services, configured: App, id?: string): Promise<Status> {
  const app = configured.name;
  const guarded = id === undefined || id.startsWith(HELD_PREFIX) ? await liveStanding(store, configured) : undefined;
  const ofRevision = async ({ guard, live }: NonNullable<typeof guarded>, fingerprint = live): Promise<Status> => {
    const [last] = await store.rollouts.history(app, 0, 1);
    const stored =
      (await store.rollouts.open(app)) ?? (last?.to === fingerprint ? await store.rollouts.get(last.id) : undefined);
    const number = (stored?.rollout.spec.releases.findLastIndex((each) => each.fingerprint === fingerprint) ?? -1) + 1;
    // One that was withdrawn and written again is held anew.
    const isPast = stored?.rollout.status.phase === "closed" && standingOf(guard, fingerprint) === "held";
    return stored && number > 0 && !isPast
      ? ofRollout(store, stored.rollout, number)
      : statusOfRevision(configured, guard, live, fingerprint);
  };
  if (guarded && id !== undefined) return ofRevision(guarded, id.slice(HELD_PREFIX.length));
  if (guarded && standingOf(guarded.guard, guarded.live) === "held") return ofRevision(guarded);
  if (id === undefined) {
    const status = await latest(store, app);
    return guarded && status.state === "idle" ? ofRevision(guarded) : status;
  }
  const [, rolloutId, number] = /^(\w+)\.(\d+)$/.exec(id) ?? [];
  const rollout = rolloutId ? (await store.rollouts.get(rolloutId))?.rollout : undefined;
  if (rollout?.app === app && rollout.spec.releases[Number(number) - 1])
    return ofRollout(store, rollout, Number(number));
  const staging = await stagingOf(store.redis, app, id);
  if (!staging) throw new ApiError(404, "unknown", `The bot knows no release ${id} of ${app}.`);
  return ofStaging(store, app, staging);
}

/** The staged release, unless a later rollout has made it history; else the open rollout's. */
async function latest(store: Store, app: string): Promise<Status> {
  const staging = await stagingOf(store.redis, app);
  const staged = staging && (await ofStaging(store, app, staging));
  const open = (await store.rollouts.open(app))?.rollout;
  const newest = open?.id ?? (await store.rollouts.history(app, 0, 1))[0]?.id;
  if (staged && (staged.rollout === undefined || staged.rollout === newest)) return staged;
  if (open) return ofRollout(store, open, open.spec.releases.length);
  return { app, state: "idle", text: "Nothing is staged, and no rollout is open.", clusters: [] };
}

async function ofStaging({ redis, rollouts }: Store, app: string, staging: Staging): Promise<Status> {
  const { id, source, fingerprint, after, during } = staging;
  // In the order in which things move, so that nothing slips between two reads.
  const newest = await stagingOf(redis, app);
  const open = (await rollouts.open(app))?.rollout;
  const ended = (await rollouts.history(app, 0, LOOK_BACK)).map((entry) => entry.id);
  const since = after !== undefined && ended.includes(after) ? ended.slice(0, ended.indexOf(after)) : ended;

  for (const stored of [{ rollout: open }, ...(await Promise.all(since.map((each) => rollouts.get(each))))]) {
    const rollout = stored?.rollout;
    if (!rollout) continue;
    // Its fingerprint differs if the template changed before the start, and its source if someone typed the same.
    const index = rollout.spec.releases.findLastIndex(
      (each) => each.source === source || each.fingerprint === fingerprint,
    );
    if (index >= (rollout.id === during?.rollout ? during.past : 0))
      return ofRollout({ redis, rollouts }, rollout, index + 1);
  }
  const offered = (await followedOf(redis, app))?.offer?.candidate;
  const isOffered = offered !== undefined && offered === (await candidateOf(redis, app))?.id;
  const other = isOffered ? offered : newest?.fingerprint !== fingerprint && newest?.id;
  return other
    ? { app, id, state: "superseded", text: `Another release, ${other}, was staged since.`, clusters: [] }
    : { app, id, state: "staged", text: `Release ${id} waits for a deployer to start it.`, clusters: [] };
}

async function ofRollout({ rollouts }: Store, rollout: Rollout, number: number): Promise<Status> {
  const { app, id } = rollout;
  const { releases, outcome } = rollout.spec;
  const { phase, waiting, summary, degraded } = rollout.status;
  const about = {
    app,
    id: `${id}.${number}`,
    rollout: id,
    clusters: summary.map(({ name, target, condition, share, newReady, newStarting, oldPods, replacedPods = 0 }) => ({
      name,
      stage: targetName(target),
      weight: share?.weight,
      condition: condition === "unreachable" ? "away" : condition,
      pods: { ready: newReady, unready: newStarting, other: oldPods + replacedPods },
    })),
  };
  const rolledBack = (where: string): Status => ({
    ...about,
    clusters: [],
    state: "aborted",
    text: `It was rolled back in rollout ${where}.`,
  });
  const { fingerprint } = currentRelease(rollout);
  if (fingerprint !== releases[number - 1]?.fingerprint)
    return rollout.spec.rollbackOf
      ? rolledBack(id)
      : { ...about, state: "superseded", text: `Another release replaced it in rollout ${id}.` };
  if (phase !== "closed" || !outcome)
    return { ...about, state: "open", text: `Rollout ${id} is under way. ${explain(waiting)}`.trim() };

  // The result is what the members run now, not what they ran when it ended.
  if (outcome.kind === "finalized") {
    const open = (await rollouts.open(app))?.rollout;
    const history = await rollouts.history(app, 0, LOOK_BACK);
    const later = history.slice(
      0,
      Math.max(
        0,
        history.findIndex((entry) => entry.id === id),
      ),
    );
    const back =
      open?.spec.rollbackOf === id && open.spec.outcome?.kind !== "aborted"
        ? open
        : rollbackOf({ outcome: "finalized", to: fingerprint }, later);
    if (back) return rolledBack(back.id);
    const [failing] = Object.entries(degraded?.causes ?? {});
    if (failing)
      return {
        ...about,
        state: "degraded",
        text: `Rollout ${id} was finalized, but pods are failing in ${failing[0]}: ${explain(failing[1])}.`,
      };
  }
  const reason = outcome.reason ? `: ${explain(outcome.reason)}` : ".";
  const unverified = summary
    .filter(({ condition }) => condition === "skipped" || condition === "evicting")
    .map(({ name }) => name);
  const exception = unverified.length > 0 ? ` What ${listOf(unverified, 20)} runs is unverified.` : "";
  return { ...about, state: outcome.kind, text: `Rollout ${id} was ${outcome.kind}${reason}${exception}` };
}
