// What becomes of an app's guard apart from a rollout: it is set, follows writes that are no release, and is lifted.
import { isDeepStrictEqual } from "node:util";
import { generationFor, type Guard, GUARD_FORMAT, standingOf } from "./model/guard.js";
import type { Revision } from "./model/revision.js";
import type { Workload } from "./model/rollout.js";
import { listOf, namesIn } from "./model/words.js";

/** For so long, members that differ from the template may only be catching up. */
const TIME_TO_AGREE = 30_000;

export interface GuardInput {
  app: string;
  workload: Workload;
  wanted: boolean;
  hasOpenRollout: boolean;
  guard?: Guard;
  /** The revision in Karmada. Missing with the workload. */
  live?: Revision & { generation: number };
  /** Those that the app is scheduled to. `runsLive`: all of its pods do. `isUnaffected`: both revisions come to the same there. */
  clusters: { name: string; runsLive: boolean; isUnaffected: boolean }[];
  /** A policy could not hold the revision in Karmada. */
  isTooLarge?: boolean;
  /** Why no release could be seen to arrive. */
  unproven?: string;
  /** For how long Karmada has had this revision. */
  age: number;
}

export interface GuardPlan {
  /** The guard as it should be, if that is a change. Null removes it. */
  next?: Guard | null;
  /** For the channel, once for each revision. `asks`: it comes with the button that sets the guard all the same. */
  notice?: { text: string; asks?: boolean };
  wakeAfter?: number;
}

export function newGuard(
  { app, workload }: Pick<Guard, "app" | "workload">,
  live: Revision & { generation: number },
): Guard {
  const { generation, ...approved } = live;
  return { format: GUARD_FORMAT, app, workload, approved, generation, rejected: [] };
}

export function planGuard(input: GuardInput): GuardPlan {
  const { app, wanted, hasOpenRollout, guard, live, clusters } = input;
  if (!guard) return wanted && !hasOpenRollout ? planAdoption(input) : {};
  if (!live)
    return hasOpenRollout
      ? {}
      : { next: null, notice: { text: `The workload of ${app} is gone, and its guard with it.` } };
  const isApproved = standingOf(guard, live.fingerprint) === "approved";
  const readsCopy = Object.values(guard.approved.configMaps ?? {}).some(({ copy }) => copy);
  if (!wanted && isApproved && !hasOpenRollout && !readsCopy)
    return {
      next: null,
      notice: { text: `${app} is no longer guarded: a write to Karmada reaches every cluster at once.` },
    };

  const next = { ...guard };
  // An override for a cluster that has yet to join changes no pod, and that cluster will need it.
  const changesNoPod = !hasOpenRollout && clusters.length > 0 && clusters.every(({ isUnaffected }) => isUnaffected);
  if (isApproved || (changesNoPod && isDeepStrictEqual(live.template, guard.approved.template))) {
    const { approved, generation } = newGuard(guard, live);
    Object.assign(next, { approved, generation, outdated: undefined, overwrites: undefined });
  } else {
    next.generation = generationFor(guard, false, live.generation);
  }
  const text = isApproved
    ? `\`guard\` is off for ${app}, but the guard stays: its pods read a copy of a ConfigMap, so lifting it replaces them all. \`rollout-bot unguard\` does that.`
    : `\`guard\` is off for ${app}, but the guard stays while Karmada has a revision that is not approved. Roll that out or revert it, or run \`rollout-bot unguard\`.`;
  const changed = (["generation", "outdated", "overwrites"] as const).some((key) => next[key] !== guard[key]);
  const isNew = changed || next.approved.fingerprint !== guard.approved.fingerprint;
  const notice = wanted || (isApproved && !readsCopy) ? undefined : { text };
  const warning = input.unproven && {
    text: `The guard of ${app} stays, but no release can pass it. ${input.unproven}`,
  };
  return { next: isNew ? next : undefined, notice: warning || notice };
}

/** The guards of all of an app's workloads. They are set one by one, but lifted together, and the app has one notice. */
export function planGuards(inputs: GuardInput[]): { next: GuardPlan["next"][] } & Omit<GuardPlan, "next"> {
  const free = inputs.map(planGuard);
  const staying = free.filter(({ next }, index) => inputs[index]?.guard && next !== null);
  const plans = free.map((own, index) => {
    const input = inputs[index]!;
    return own.next === null && input.live && staying.length > 0 ? planGuard({ ...input, wanted: true }) : own;
  });
  const unset = inputs.filter((input, index) => input.wanted && !input.guard && !plans[index]?.next);
  const waiting = plans.filter((_, index) => unset.includes(inputs[index]!));
  // It is not called guarded while a workload is not.
  const told = [...waiting, ...(waiting.length > 0 ? [] : plans)].flatMap(({ notice }) => notice ?? []);
  const notice = told.find(({ asks }) => asks) ?? told[0];
  const which =
    inputs.length > unset.length && unset.length > 0
      ? ` That concerns only ${listOf(namesIn(unset.map(({ workload }) => workload)))}.`
      : "";
  return {
    next: plans.map(({ next }) => next),
    notice: notice && { ...notice, text: notice.text + which },
    wakeAfter: plans.find(({ wakeAfter }) => wakeAfter !== undefined)?.wakeAfter,
  };
}

function planAdoption(input: GuardInput): GuardPlan {
  const { app, live, clusters, age } = input;
  if (input.unproven) return { notice: { text: `${app} is not guarded. ${input.unproven}` } };
  if (input.isTooLarge)
    return {
      notice: {
        text: `${app} is not guarded: its pod template and ConfigMaps are larger than a policy in Karmada can hold. Move large files out of its ConfigMaps.`,
      },
    };
  const differing = namesIn(clusters.filter(({ runsLive }) => !runsLive));
  if (live && clusters.length > 0 && differing.length === 0)
    return {
      next: newGuard(input, live),
      notice: {
        text: `${app} is guarded: a change to its pod template or ConfigMaps in Karmada now waits for a rollout.`,
      },
    };
  if (live && age < TIME_TO_AGREE) return { wakeAfter: TIME_TO_AGREE - age };
  if (differing.length === 0)
    return {
      notice: {
        text: `${app} runs nowhere yet, so its first revision will not be held. The guard is set once that runs.`,
      },
    };
  const text = `${app} is not guarded yet: ${listOf(differing, 12)} ${differing.length > 1 ? "do" : "does"} not run only the revision in Karmada. The guard is set once all do. Should it take that revision as approved now?`;
  return { notice: { text, asks: true } };
}
