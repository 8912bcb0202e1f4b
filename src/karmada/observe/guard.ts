// Reads an app's guard, and the revision that Karmada has beneath it.
import { isDeepStrictEqual } from "node:util";
import { configMapChanges, writtenTemplate } from "../../kube/config-map.js";
import { changesBetween, fingerprintOf, revisionOf } from "../../kube/pod-template.js";
import type { OverridePolicy } from "../../kube/types.js";
import type { GuardInput } from "../../planner/guard.js";
import { DamagedRecord } from "../../planner/model/formats.js";
import { groupBy } from "../../planner/model/group-by.js";
import { type Guard, GUARD_FORMAT, wasHeld } from "../../planner/model/guard.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import type { Change } from "../../planner/model/release.js";
import { bareRevision, type Revision } from "../../planner/model/revision.js";
import { currentRelease, isGuarded, isPastAbort, type Rollout, type Workload } from "../../planner/model/rollout.js";
import { listOf, namesIn } from "../../planner/model/words.js";
import type { ControlPlane } from "../cache/control-plane.js";
import type { CachedWork, CachedWorkload } from "../cache/transforms.js";
import { GUARD_ANNOTATION, guardName } from "../names.js";
import { unpackGuard } from "../record-shapes.js";
import { adapterOf } from "../workloads/index.js";
import { liveConfigMaps, withCopies } from "./config-maps.js";
import { podOverridesOf, render, replayFor, type TargetCluster, targetClustersOf } from "./placement.js";
import { redactorOf } from "./secrets.js";

const parsed = new WeakMap<OverridePolicy, Guard | Error>();

export function guardPolicyOf(plane: ControlPlane, workload: Workload): OverridePolicy | undefined {
  return plane.overrides.get(workload.namespace, guardName(workload));
}

function readGuard(policy: OverridePolicy): Guard | Error {
  try {
    if (!parsed.has(policy)) parsed.set(policy, unpackGuard(policy.metadata.annotations?.[GUARD_ANNOTATION] ?? ""));
  } catch (error) {
    parsed.set(policy, error as Error);
  }
  return parsed.get(policy)!;
}

/** Why its record cannot be read, if so. */
export function guardProblem(policy: OverridePolicy): string | undefined {
  const guard = readGuard(policy);
  return guard instanceof Error ? `policy ${policy.metadata.name}: ${guard.message}` : undefined;
}

export function guardIn(policy: OverridePolicy): Guard {
  const guard = readGuard(policy);
  if (guard instanceof Error) throw new Error(guardProblem(policy));
  return guard;
}

/**
 * A damaged record must not block an abort. The rollout knows the approved revision too, and stands in for the record
 * while the policy still holds that. The guard's next write then mends it.
 */
export function restoreGuard(plane: ControlPlane, rollout: Rollout): void {
  const { app, workload, status } = rollout;
  const policy = guardPolicyOf(plane, workload);
  if (!policy || !(readGuard(policy) instanceof DamagedRecord)) return;
  if (!isGuarded(rollout) || isPastAbort(rollout) || status.phase === "closed") return;
  const release = currentRelease(rollout);
  const approved = bareRevision(release.approved);
  const [template, generation] = policy.spec.overrideRules?.[0]?.overriders?.plaintext ?? [];
  const isHeld = isDeepStrictEqual(template?.value, adapterOf(workload).template.write(approved.template));
  if (!isHeld || typeof generation?.value !== "number") return;
  // Earlier verdicts are lost, so what Karmada had when this was asked for must not pass for a new release.
  const outdated = wasHeld(release) ? undefined : release.inKarmada;
  parsed.set(policy, {
    format: GUARD_FORMAT,
    app,
    workload,
    approved,
    generation: generation.value,
    rejected: [],
    outdated,
  });
}

export function guardOf(plane: ControlPlane, workload: Workload): Guard | undefined {
  const policy = guardPolicyOf(plane, workload);
  return policy && guardIn(policy);
}

/** What clusters run outside a rollout. */
export function approvedRevision(plane: ControlPlane, workload: Workload, object: CachedWorkload): Revision {
  return guardOf(plane, workload)?.approved ?? { template: object.spec.template, fingerprint: object.fingerprint };
}

/** Where `kinds` names the wrong path it has no pod template, and that is no revision to guard or to go back to. */
export function objectOf(plane: ControlPlane, workload: Workload): CachedWorkload | undefined {
  const object = plane.workloads.get(workload.namespace, workload.name);
  return object?.spec.template.spec.containers.length || guardPolicyOf(plane, workload) ? object : undefined;
}

/** The pod template in Karmada with what under a guard is part of the revision: the user's overrides, and its ConfigMaps. */
export function liveRevision(plane: ControlPlane, workload: Workload): (Revision & { generation: number }) | undefined {
  const object = objectOf(plane, workload);
  if (!object) return undefined;
  const overrides = podOverridesOf(plane, workload, object);
  const { template } = object.spec;
  const contents = liveConfigMaps(plane, workload, template);
  const approved = guardOf(plane, workload)?.approved;
  const configMaps = approved ? withCopies(workload, contents, approved.configMaps) : contents;
  const revision =
    overrides.length + Object.keys(contents).length > 0
      ? revisionOf(template, overrides, configMaps)
      : { template, overrides, fingerprint: object.fingerprint };
  return { ...revision, generation: object.metadata.generation ?? 1 };
}

const rendered = new WeakMap<Revision, Map<string, PodTemplate>>();

/** Most clusters have the same overrides, and so the same pods. */
export function podsOf(revision: Revision, cluster: TargetCluster): PodTemplate {
  const replay = replayFor(revision, cluster);
  if (replay.length === 0) return revision.template;
  const [known, key] = [rendered.get(revision) ?? new Map<string, PodTemplate>(), JSON.stringify(replay)];
  if (!known.has(key)) rendered.set(revision, known.set(key, render(revision.template, replay).template));
  return known.get(key)!;
}

export function hasRevision(work: CachedWork, revision: Revision, cluster: TargetCluster): boolean {
  // What a field overrider makes of a string cannot be predicted to the byte.
  const isOpaque = replayFor(revision, cluster).some(({ overriders }) => overriders.fieldOverrider);
  return isOpaque || work.template === fingerprintOf(podsOf(revision, cluster));
}

export function guardedClusters(
  plane: ControlPlane,
  workload: Workload,
  live: Revision & { generation: number },
): GuardInput["clusters"] {
  const approved = guardOf(plane, workload)?.approved;
  const overridesOf = (revision: Revision, cluster: TargetCluster): unknown =>
    replayFor(revision, cluster).map(({ overriders }) => overriders);
  return targetClustersOf(plane, workload).map((cluster) => {
    const { name } = cluster.cluster.metadata;
    if (approved)
      return {
        name,
        runsLive: false,
        isUnaffected: isDeepStrictEqual(overridesOf(approved, cluster), overridesOf(live, cluster)),
      };
    const work = plane.workOf(workload, name);
    const isAtRest = work?.observedGeneration === live.generation && work.updated === work.replicas;
    return { name, runsLive: isAtRest && hasRevision(work, live, cluster), isUnaffected: false };
  });
}

/** Those of the pod template and its ConfigMaps, and those that a change of the user's overrides makes in some clusters. */
export function changesOf(plane: ControlPlane, workload: Workload, from: Revision, to: Revision): Change[] {
  const hide = redactorOf(plane, workload, [from, to]);
  const changes = [
    ...changesBetween(writtenTemplate(from), writtenTemplate(to), hide),
    ...configMapChanges(from.configMaps, to.configMaps),
  ];
  if (isDeepStrictEqual(from.overrides, to.overrides)) return changes;
  const found = targetClustersOf(plane, workload).flatMap((target) => {
    const before = podsOf({ ...to, overrides: from.overrides }, target);
    const { name } = target.cluster.metadata;
    return changesBetween(before, podsOf(to, target), hide).map((change) => ({ change, name }));
  });
  const overridden = mergedChanges(found).map(([change, names]) => ({
    ...change,
    field: `${change.field} in ${listOf(names, 3)}`,
  }));
  return [...changes, ...overridden];
}

/** Each change once, with the names of all that have it. */
export function mergedChanges(found: { change: Change; name: string }[]): [Change, string[]][] {
  const alike = groupBy(found, ({ change }) => JSON.stringify(change));
  return [...alike.values()].map((same) => [same[0]!.change, namesIn(same)]);
}
