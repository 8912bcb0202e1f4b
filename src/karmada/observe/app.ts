// All of an app's workloads together. A rollout has them too.
import { isDeepStrictEqual } from "node:util";
import { writtenTemplate } from "../../kube/config-map.js";
import { writerOf } from "../../kube/owners.js";
import type { FleetCluster } from "../../planner/model/fleet.js";
import { combinedGuard, type Guard, type Standing, standingOf } from "../../planner/model/guard.js";
import { type Change, changesWorkload, type Release } from "../../planner/model/release.js";
import { bareRevision, combined, fingerprintOfAll, type Revision, revisionIn } from "../../planner/model/revision.js";
import type { Rollout, Workload } from "../../planner/model/rollout.js";
import { combinedClusters, workloadsIn } from "../../planner/model/workloads.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { asOneOfSeveral, clustersOf } from "./fleet.js";
import { approvedRevision, changesOf, guardOf, guardPolicyOf, liveRevision, mergedChanges, objectOf } from "./guard.js";

type Workloads = Pick<Rollout, "workload" | "workloads">;

function ofAll(app: Workloads, read: (workload: Workload) => Revision | undefined): Revision | undefined {
  const revisions = workloadsIn(app).map(
    (workload) => [workload.name, read(workload)] as [string, Revision | undefined],
  );
  return revisions.every((entry): entry is [string, Revision] => entry[1] !== undefined)
    ? combined(revisions)
    : undefined;
}

/** What clusters run outside a rollout. Missing with any workload. */
export function approvedOf(plane: ControlPlane, app: Workloads): Revision | undefined {
  return ofAll(app, (workload) => {
    const object = objectOf(plane, workload);
    return object && approvedRevision(plane, workload, object);
  });
}

export interface AppGuard {
  record: Guard;
  /** The revision in Karmada. */
  live: Revision;
  standing: Standing;
}

export function hasGuard(plane: ControlPlane, app: Workloads): boolean {
  return workloadsIn(app).some((workload) => guardPolicyOf(plane, workload));
}

/** A workload that has no guard yet runs whatever Karmada has. */
export function appGuardOf(plane: ControlPlane, app: Workloads): AppGuard | undefined {
  const guards = workloadsIn(app).flatMap((workload) => guardOf(plane, workload) ?? []);
  const approved = guards.length > 0 ? approvedOf(plane, app) : undefined;
  const live =
    approved &&
    ofAll(app, (workload) => {
      const own = guardOf(plane, workload) && liveRevision(plane, workload);
      return own ? bareRevision(own) : revisionIn(approved, workload);
    });
  if (!live) return undefined;
  const record = combinedGuard(guards, approved, live.fingerprint);
  if (isHalfWritten(guards, live)) record.outdated = live.fingerprint;
  return { record, live, standing: standingOf(record, live.fingerprint) };
}

/** The bot writes a release back object by object. What Karmada has in between is nobody's revision. */
function isHalfWritten(guards: Guard[], live: Revision): boolean {
  const isBots = ({ workload, approved, overwrites }: Guard): boolean => {
    const own = revisionIn(live, workload);
    const lacksOnlyConfigMaps =
      overwrites !== undefined &&
      isDeepStrictEqual([writtenTemplate(own), own.overrides], [writtenTemplate(approved), approved.overrides]);
    return own.fingerprint === approved.fingerprint || own.fingerprint === overwrites || lacksOnlyConfigMaps;
  };
  return guards.some(({ overwrites }) => overwrites) && guards.every(isBots);
}

/** Of what Karmada has, as a guard would take it. */
export function liveFingerprint(plane: ControlPlane, app: Workloads): string {
  return fingerprintOfAll(
    workloadsIn(app).map((workload) => [workload.name, liveRevision(plane, workload)?.fingerprint ?? ""]),
  );
}

/** A change that several workloads share is listed once. */
export function changesIn(plane: ControlPlane, app: Workloads, from: Revision, to: Revision): Change[] {
  if (!to.workloads) return changesOf(plane, app.workload, from, to);
  const found = workloadsIn(app).flatMap((workload) => {
    const [before, after] = [revisionIn(from, workload), revisionIn(to, workload)];
    const changes = before.fingerprint === after.fingerprint ? [] : changesOf(plane, workload, before, after);
    return changes.map((change) => ({ change, name: workload.name }));
  });
  return mergedChanges(found).map(([change, workloads]) => ({ ...change, workloads }));
}

/** With a release: those that run a workload which it changes. */
export function clustersOfApp(plane: ControlPlane, app: Workloads, release?: Release): FleetCluster[] {
  const workloads = workloadsIn(app);
  if (workloads.length === 1) return clustersOf(plane, app.workload);
  return combinedClusters(
    workloads
      .filter((workload) => !release || changesWorkload(release, workload))
      .map((workload) => [workload.name, asOneOfSeveral(plane, workload, clustersOf(plane, workload), true)]),
  );
}

/** Who last wrote what makes the revision in Karmada differ. */
export function writerOfChange(plane: ControlPlane, app: Workloads, from: Revision, to: Revision): string {
  const workload =
    workloadsIn(app).find((each) => revisionIn(from, each).fingerprint !== revisionIn(to, each).fingerprint) ??
    app.workload;
  const [before, after] = [revisionIn(from, workload), revisionIn(to, workload)];
  const object = plane.workloads.get(workload.namespace, workload.name);
  const [edited = ""] =
    Object.entries(after.configMaps ?? {}).find(([name, { hash }]) => before.configMaps?.[name]?.hash !== hash) ?? [];
  const isConfigOnly = edited && isDeepStrictEqual(writtenTemplate(before), writtenTemplate(after));
  const configMap = isConfigOnly ? plane.configMaps.get(workload.namespace, edited) : undefined;
  return writerOf(configMap ?? object ?? {});
}
