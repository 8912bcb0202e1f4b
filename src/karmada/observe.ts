// Turns the mirrors into what the planner is told.
import { type Deployed, FIRST_TOKEN, type Fleet, type FleetCluster } from "../rollout/fleet.js";
import {
  type BotObject,
  currentRelease,
  type Order,
  type Rollout,
  type Snapshot,
  type Workload,
} from "../rollout/model.js";
import type { PodTemplate } from "../rollout/pod-template.js";
import type { ControlPlane } from "./control-plane.js";
import type { WorkDigest } from "./digests.js";
import {
  bindingName,
  COPY_LABEL,
  FIELD_MANAGER,
  KIND_OF,
  namesOf,
  REVISION_ANNOTATION,
  ROLLOUT_LABEL,
} from "./names.js";
import type { Metadata } from "./objects.js";
import { gitOpsOwner } from "./owners.js";
import { conflictOf, type Overlay, render, type Site, sitesOf } from "./placement.js";
import { redactorOf } from "./secrets.js";
import { changesBetween, fingerprintOf } from "./template.js";
import type { View } from "./views.js";
import { adapterOf } from "./workloads/index.js";

export const BOT_OBJECTS = Object.keys(KIND_OF) as BotObject[];

export interface Observation {
  fleet: Fleet;
  sites: Site[];
  /** The preconditions of this plan's writes. */
  metadata: Partial<Record<BotObject | "template", Metadata>>;
}

export function mirrorOf(plane: ControlPlane, object: BotObject): View<{ metadata: Metadata }> {
  return object === "copy" ? plane.workloads : object === "placement" ? plane.placements : plane.overrides;
}

export function retainsReplicas(metadata: Metadata | undefined): boolean {
  return metadata?.labels?.["resourcetemplate.karmada.io/retain-replicas"] === "true";
}

/** The app's clusters, apart from any rollout. */
export function clustersOf(plane: ControlPlane, workload: Workload, sites = sitesOf(plane, workload)): FleetCluster[] {
  const { namespace, name } = workload;
  const { copied, partition } = adapterOf(workload);
  // Karmada heeds the label on a Deployment alone.
  const memberOwnsCount = copied && retainsReplicas(plane.workloads.get(namespace, name)?.metadata);
  const binding = plane.bindings.get(namespace, bindingName(workload.kind, name));
  return sites.map(({ cluster, scheduled, overlay }) => {
    const work = plane.workOf(workload, cluster.metadata.name);
    return {
      name: cluster.metadata.name,
      labels: cluster.metadata.labels ?? {},
      ready: cluster.ready,
      size: memberOwnsCount && work?.replicas ? work.replicas : (work?.size ?? overlay.replicas ?? scheduled),
      suspended: binding?.suspended.includes(cluster.metadata.name),
      evictsAfter: binding?.evictsAfter,
      partitioned: partition !== undefined,
      surge: overlay.surge,
      unavailable: overlay.unavailable,
      overrides: overlay.fingerprint,
      base: work && deployed(work),
      dependenciesArrived: true,
    };
  });
}

export function evictionsOf(plane: ControlPlane, workload: Workload): NonNullable<Fleet["evictions"]> {
  const { evictions = [], clusters = [] } =
    plane.bindings.get(workload.namespace, bindingName(workload.kind, workload.name)) ?? {};
  return evictions
    .filter(({ name }) => !clusters.some((cluster) => cluster.name === name))
    .map((eviction) => ({ ...eviction, frozen: (plane.workOf(workload, eviction.name)?.held ?? 0) >= FIRST_TOKEN }));
}

export function observe(plane: ControlPlane, rollout: Rollout, gitops: boolean | undefined): Observation {
  const { namespace, kind, name } = rollout.workload;
  const names = namesOf(rollout);
  const release = currentRelease(rollout);
  const template = plane.workloads.get(namespace, name);
  const sites = sitesOf(plane, rollout.workload);
  const dependencies = release.carries.map((carried) =>
    plane.bindings.get(namespace, bindingName(carried.kind, carried.name)),
  );

  const hide = redactorOf(plane, rollout.workload, rollout.releases);
  const observed = (work: WorkDigest, intact?: boolean): Deployed => ({
    ...deployed(work, intact),
    error: work.error && hide(work.error).slice(0, 300),
  });
  const memo = new Map<string, string | undefined>();
  const once = (key: string, compute: () => string | undefined): string | undefined => {
    if (!memo.has(key)) memo.set(key, compute());
    return memo.get(key);
  };
  const isIntact = (work: WorkDigest, order: Order | undefined, overlay: Overlay, isCopy: boolean): boolean => {
    const snapshot = order && (order.release > 0 || isCopy) ? snapshotFor(rollout, order) : undefined;
    // What a field overrider makes of a string cannot be predicted to the byte; there the token has to do.
    if (!snapshot || overlay.replay.some(({ overriders }) => overriders.fieldOverrider)) return true;
    const expected = once(`${snapshot.fingerprint} ${overlay.fingerprint} ${isCopy}`, () => {
      const pods = render(snapshot.template, overlay.replay).template;
      return fingerprintOf(isCopy ? withCopyLabel(pods, rollout.id) : pods);
    });
    return work.template === expected;
  };

  const copies: Fleet["copies"] = {};
  for (const [cluster, work] of plane.works.entries(`${namespace}/${names.copy}`))
    if ("held" in work) copies[cluster] = observed(work);
  const clusters = clustersOf(plane, rollout.workload, sites);
  for (const [index, cluster] of clusters.entries()) {
    const overlay = sites[index]?.overlay;
    if (!overlay) continue;
    const state = rollout.clusters[cluster.name];
    const [base, copy] = [name, names.copy].map((owner) =>
      plane.workOf({ namespace, kind, name: owner }, cluster.name),
    );
    // A size that only the member knows is missing while its Work is made anew. No partition may be dropped for that.
    if (cluster.size === 0 && base?.size === undefined && sites[index]?.scheduled === 0)
      cluster.size = state?.base?.replicas ?? 0;
    if (base) cluster.base = observed(base, isIntact(base, state?.base, overlay, false));
    if (copy) copies[cluster.name] = observed(copy, isIntact(copy, state?.copy, overlay, true));
    cluster.conflict = overlay.problem ?? once(overlay.fingerprint, () => conflictOf(release.base, release, overlay));
    cluster.dependenciesArrived = dependencies.every((binding) => binding?.applied.includes(cluster.name));
  }

  const metadata: Observation["metadata"] = { template: template?.metadata };
  const objects: Fleet["objects"] = {};
  for (const object of BOT_OBJECTS) {
    metadata[object] = mirrorOf(plane, object).get(namespace, names[object])?.metadata;
    if (metadata[object]) objects[object] = Number(metadata[object].annotations?.[REVISION_ANNOTATION] ?? 0);
  }
  const copyBinding = plane.bindings.get(namespace, bindingName(KIND_OF.copy, names.copy));
  const isKnown = [release.fingerprint, release.base.fingerprint].includes(template?.fingerprint ?? "");
  const fleet: Fleet = {
    template: template && {
      fingerprint: template.fingerprint,
      generation: template.metadata.generation ?? 0,
      changes: isKnown ? [] : changesBetween(release.base.template, template.spec.template, hide),
      hasBotsFields: template.managers.includes(FIELD_MANAGER),
    },
    clusters,
    evictions: evictionsOf(plane, rollout.workload),
    copies,
    objects,
    copyBinding: copyBinding && { clusters: copyBinding.clusters.map((c) => c.name), scheduled: copyBinding.scheduled },
    captured: copyBinding !== undefined && copyBinding.policy !== names.placement,
    dependenciesHandedOver: dependencies.every((binding) => binding?.requiredBy.includes(bindingName(kind, name))),
    gitops: gitops ?? gitOpsOwner(template) !== undefined,
    checkObjects: checkPolicies(plane, rollout).length,
    confirmed: false,
  };
  return { fleet, sites, metadata };
}

/** A check's PropagationPolicy is made before its Job and removed after it, so it stands for both. */
export function checkPolicies(plane: ControlPlane, rollout: Pick<Rollout, "id" | "workload">): Metadata[] {
  const prefix = `${namesOf(rollout).copy}-`;
  return plane.placements
    .values(rollout.workload.namespace)
    .map(({ metadata }) => metadata)
    .filter(({ name, labels }) => labels?.[ROLLOUT_LABEL] === rollout.id && name.startsWith(prefix));
}

function deployed({ template: _, size: __, error: ___, ...status }: WorkDigest, intact = true): Deployed {
  return { ...status, intact };
}

export function snapshotFor(rollout: Rollout, { release }: Pick<Order, "release">): Snapshot {
  return rollout.releases[release - 1] ?? currentRelease(rollout).base;
}

export function withCopyLabel(template: PodTemplate, id: string): PodTemplate {
  return {
    ...template,
    metadata: { ...template.metadata, labels: { ...template.metadata?.labels, [COPY_LABEL]: id } },
  };
}
