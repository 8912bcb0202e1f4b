// The guard holds every write to an app's pod template until a rollout approves it. Its record is on its own policy.
import type { Release } from "./release.js";
import { bareRevision, type Revision, revisionIn } from "./revision.js";
import { currentRelease, type Rollout, type Workload } from "./rollout.js";

export const GUARD_FORMAT = 2;
const MOST_REJECTED = 100;

export interface Guard {
  format: typeof GUARD_FORMAT;
  app: string;
  workload: Workload;
  approved: Revision;
  /** What members report to `kubectl rollout status`. It is the template's only while that is approved. */
  generation: number;
  /** Fingerprints, the latest last. */
  rejected: string[];
  /** Karmada had this when the approved revision was asked for in Slack or CI, so a sync of it is no release. */
  outdated?: string;
  /** The approved revision if the bot writes it to the template, and the one that it has yet to replace. */
  written?: string;
  overwrites?: string;
}

export type Standing = "approved" | "held" | "rejected" | "outdated";

export function standingOf({ approved, rejected, outdated }: Guard, fingerprint: string): Standing {
  if (fingerprint === approved.fingerprint) return "approved";
  return rejected.includes(fingerprint) ? "rejected" : fingerprint === outdated ? "outdated" : "held";
}

/** The guards of an app's workloads as one. Their verdicts are on the app's revisions, and each keeps some of them. */
export function combinedGuard(guards: Guard[], approved: Revision, live: string): Guard {
  const outdated = guards.find((guard) => guard.outdated === live)?.outdated;
  return { ...guards[0]!, approved, outdated, rejected: guards.flatMap(({ rejected }) => rejected) };
}

/** Its revision came by a write to Karmada, not from Slack or CI. */
export function wasHeld({ fingerprint, inKarmada }: Release): boolean {
  return inKarmada === fingerprint;
}

/** The bot replaces only a template that is nobody else's latest word. A rollback leaves the bad one to its writer. */
export function mayOverwrite(guard: Guard, { spec }: Rollout, live: string): boolean {
  return live === guard.written || (live === guard.approved.fingerprint && !spec.rollbackOf);
}

/** The revisions that this rollout has turned down, and that the guard does not know of yet. */
export function newlyRejected(guard: Guard, rollout: Rollout): string[] {
  const { releases, outcome, rollbackOf } = rollout.spec;
  const current = currentRelease(rollout).fingerprint;
  const isNoVerdict = rollbackOf || outcome?.reason?.code === "Withdrawn" || outcome?.reason?.code === "CardNotPosted";
  const isAborted = outcome?.kind === "aborted" && !isNoVerdict;
  return releases
    .map(({ fingerprint }) => fingerprint)
    .filter(
      (each) =>
        (isAborted || each !== current) && each !== guard.approved.fingerprint && !guard.rejected.includes(each),
    );
}

export function rejecting(guard: Guard, fingerprints: string[]): Guard {
  return { ...guard, rejected: [...new Set([...guard.rejected, ...fingerprints])].slice(-MOST_REJECTED) };
}

/** `kubectl rollout status` has to wait while Karmada has another revision, also in a workload that was made anew. */
export function generationFor(guard: Guard, isApproved: boolean, inKarmada: number): number {
  return isApproved ? inKarmada : Math.max(1, Math.min(guard.generation, inKarmada - 1));
}

/** With `overwrites`, the bot goes on to write the release over that template. */
export function approving(
  guard: Guard,
  rollout: Rollout,
  live: { fingerprint: string; generation: number },
  overwrites?: string,
): Guard {
  const release = currentRelease(rollout);
  const own = bareRevision(revisionIn(release, guard.workload));
  const { fingerprint, overrides = guard.approved.overrides } = own;
  const { rejected } = rejecting(guard, rollout.spec.rollbackOf ? [release.approved.fingerprint] : []);
  return {
    ...guard,
    approved: { ...own, overrides },
    generation: generationFor(guard, live.fingerprint === fingerprint, live.generation),
    rejected: rejected.filter((each) => each !== release.fingerprint),
    outdated: wasHeld(release) ? undefined : (release.inKarmada ?? guard.outdated),
    written: overwrites && fingerprint,
    overwrites,
  };
}
