import type { DesiredWorkload } from "../model/cluster-status.js";
import { currentRelease, type Rollout, targetOf } from "../model/rollout.js";

/** The workloads whose newest pods speak for a cluster. A hotfix is not to blame for one that it has yet to reach. */
export function probedWorkloads(rollout: Rollout, cluster: string): { stable: boolean; canary: boolean } {
  const { stable, canary } = rollout.status.clusters[cluster] ?? {};
  const runsReplaced = ({ revision, rollingFrom, pods }: DesiredWorkload): boolean =>
    revision > 0 &&
    (revision < rollout.spec.releases.length || (Boolean(rollingFrom) && !pods?.[currentRelease(rollout).fingerprint]));
  const isUndone = targetOf(rollout, cluster).kind === "stable";
  return {
    stable:
      rollout.status.phase === "closed" || (!!stable && (isUndone || (stable.revision > 0 && !runsReplaced(stable)))),
    canary: !!canary && !canary.leaving && !runsReplaced(canary),
  };
}
