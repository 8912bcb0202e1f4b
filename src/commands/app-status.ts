// Where an app stands, for `status`, `clusters` and the App Home. It changes nothing.
import { freezesInForce } from "../config/rules.js";
import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import { appGuardOf, approvedOf, changesIn } from "../karmada/observe/app.js";
import { clustersOf, evictionsOf, observe } from "../karmada/observe/fleet.js";
import { approvedRevision, guardOf, guardPolicyOf, guardProblem } from "../karmada/observe/guard.js";
import { render, replayFor, type TargetCluster, targetClustersOf } from "../karmada/observe/placement.js";
import { whyUnproven } from "../karmada/observe/proof.js";
import { ageOf, podsIn } from "../planner/health/running.js";
import type { Standing } from "../planner/model/guard.js";
import type { Labels } from "../planner/model/labels.js";
import type { PodTemplate } from "../planner/model/pod-template.js";
import type { Change } from "../planner/model/release.js";
import type { Revision } from "../planner/model/revision.js";
import { currentRelease, latestRelease, type Rollout } from "../planner/model/rollout.js";
import { groupOf, type Rules } from "../planner/model/rules.js";
import type { ClusterSummary } from "../planner/model/status.js";
import { byName } from "../planner/model/targets.js";
import { namesIn } from "../planner/model/words.js";
import { viewOf } from "../planner/model/workloads.js";
import { approvalsGiven } from "../planner/steps/gates/approval.js";
import { workloadApps } from "../release/preflight/placed.js";
import type { Services } from "../services.js";
import { freezesOf } from "../store/freezes.js";
import { hasRole } from "./access.js";
import type { Directory } from "./context.js";

export interface ClusterRow {
  name: string;
  ready: boolean;
  labels: Labels;
  group?: string;
  size: number;
  /** The stable version first. Without `version`, they are of a template that the bot has not seen. */
  pods: { version?: string; age: ReturnType<typeof ageOf>; ready: number; unready: number }[];
  /** Its part in the open rollout. */
  summary?: ClusterSummary;
}

export interface AppStatus {
  name: string;
  context?: string;
  channel: string;
  clusters: ClusterRow[];
  /** Karmada is evicting the app from these. */
  evicting: string[];
  /** Why the clusters are not known. */
  problem?: string;
  /** The open rollout, or else a finalized one whose pods fail. */
  shown?: { rollout: Rollout; permalink?: string };
  freezes: Rules["freezes"];
  /** How the revision in Karmada stands, and how it differs from the approved one. `unset`: there is no guard yet. */
  guard?: {
    standing: Standing | "unset";
    changes: Change[];
    /** Workloads that have none yet, beside those that do. */ unguarded?: string[];
  };
  /** Why no change could be seen to arrive. */
  unproven?: string;
  waitsForMe?: boolean;
}

function versionOf({ spec: { containers } }: PodTemplate): string {
  const tags = containers.map(({ image }) => {
    // Not parsed strictly: a template may hold a placeholder that overrides replace.
    const [name = "", digest] = image.split("@");
    return /:([^:/]+)$/.exec(name)?.[1] ?? digest?.slice(0, 19) ?? "latest";
  });
  return [...new Set(tags)].join(" + ");
}

/** The pods of all workloads count together. */
function rowsOf({ planes }: Services, app: App, rollout: Rollout | undefined): ClusterRow[] {
  const plane = planes.of(app);
  const all = workloadApps(app).flatMap((own) => workloadRows(plane, own, rollout && viewOf(rollout, own.workload)));
  if (app.workloads.length === 1) return all;
  const rows = new Map<string, ClusterRow>();
  for (const row of all) {
    const known = rows.get(row.name) ?? { ...row, size: 0, pods: [] };
    rows.set(row.name, known);
    known.size += row.size;
    for (const pods of row.pods) {
      const same = known.pods.find(({ version, age }) => version === pods.version && age === pods.age);
      if (same) Object.assign(same, { ready: same.ready + pods.ready, unready: same.unready + pods.unready });
      else known.pods.push(pods);
    }
  }
  return [...rows.values()].toSorted((a, b) => byName.compare(a.name, b.name));
}

function workloadRows(plane: ControlPlane, app: App, rollout: Rollout | undefined): ClusterRow[] {
  const workload = plane.workloads.get(app.workload.namespace, app.workload.name);
  if (!workload) return [];
  const observed = rollout && observe(plane, rollout, app.gitops).workloads[0];
  const targetClusters = observed?.targetClusters ?? targetClustersOf(plane, app.workload);
  const approved = approvedRevision(plane, app.workload, workload);
  const generation = guardOf(plane, app.workload)?.generation ?? workload.metadata.generation ?? 0;
  const template = { fingerprint: approved.fingerprint, generation };
  const known: Revision[] = [
    approved,
    ...(rollout?.spec.releases.flatMap((release) => [release, release.approved]) ?? []),
  ];
  const versions = new Map<string, string>();
  const versionIn = (target: TargetCluster | undefined, fingerprint: string): string | undefined => {
    const revision = known.find((each) => each.fingerprint === fingerprint);
    if (!revision || !target) return undefined;
    const replay = replayFor(revision, target);
    const key = `${fingerprint} ${replay.length > 0 && JSON.stringify(replay)}`;
    if (!versions.has(key)) versions.set(key, versionOf(render(revision.template, replay).template));
    return versions.get(key);
  };
  const summaries = new Map(rollout?.status.summary.map((summary) => [summary.name, summary]));
  const rank = { old: 0, replaced: 1, new: 2 };
  return (observed?.fleet.clusters ?? clustersOf(plane, app.workload, targetClusters)).map((cluster, index) => {
    const { name, ready, labels, size } = cluster;
    const pods = podsIn(rollout, cluster, observed?.fleet.canaries[name], template)
      .map(({ fingerprint, ready, unready }) => ({
        ready,
        unready,
        version: versionIn(targetClusters[index], fingerprint),
        age: rollout ? ageOf(rollout, fingerprint) : ("old" as const),
      }))
      .sort((a, b) => rank[a.age] - rank[b.age] || Number(Boolean(a.version)) - Number(Boolean(b.version)));
    return { name, ready, labels, group: groupOf(app, cluster)?.name, size, pods, summary: summaries.get(name) };
  });
}

function guardStatus(plane: ControlPlane, app: App): AppStatus["guard"] {
  const guard = appGuardOf(plane, app);
  if (!guard) return app.guard ? { standing: "unset", changes: [] } : undefined;
  const { record, live, standing } = guard;
  const unguarded = namesIn(app.workloads.filter((workload) => !guardOf(plane, workload)));
  return { standing, unguarded, changes: standing === "approved" ? [] : changesIn(plane, app, record.approved, live) };
}

export async function statusOf(services: Services, app: App): Promise<AppStatus> {
  const { rollouts, deliveries, redis, planes } = services;
  const [stored, freezes] = await Promise.all([rollouts.open(app.name), freezesOf(redis, app.name)]);
  const open = stored?.rollout;
  const plane = planes.of(app);
  // The Home shows this beside other apps.
  const damage = app.workloads
    .flatMap((each) => guardPolicyOf(plane, each) ?? [])
    .map(guardProblem)
    .find(Boolean);
  const isLive = !damage && !plane.problemFor(...app.workloads);
  const clusters = isLive ? rowsOf(services, app, open) : [];
  const unproven = isLive ? whyUnproven(plane, ...app.workloads) : undefined;
  const problem = isLive ? "Karmada has scheduled it to no cluster." : "The bot cannot see Karmada just now.";
  const finalized = open ? undefined : (await rollouts.lastFinalized(app.name, Infinity))?.rollout;
  const isFailing =
    !damage &&
    finalized?.status.degraded &&
    currentRelease(finalized).fingerprint === approvedOf(plane, app)?.fingerprint;
  const rollout = isFailing ? finalized : open;
  return {
    name: app.name,
    context: app.context,
    channel: app.channel,
    clusters,
    evicting: [...new Set(namesIn(app.workloads.flatMap((workload) => evictionsOf(plane, workload))))],
    problem: damage ? `The bot cannot read its guard, ${damage}.` : clusters.length > 0 ? undefined : problem,
    shown: rollout && { rollout, permalink: (await deliveries.get(rollout.id)).permalink },
    freezes: freezesInForce(app, freezes, Date.now()),
    guard: isLive ? guardStatus(plane, app) : undefined,
    unproven,
  };
}

/**
 * The apps in which this person has a role; others may be operated in channels that they cannot see. People who are
 * shown the Home together share `statuses`.
 */
export async function homeOf(
  context: Services & { directory: Directory },
  user: string,
  statuses = new Map<App, Promise<AppStatus>>(),
): Promise<AppStatus[]> {
  const asking = { directory: context.directory, request: { user } };
  const mine = await Promise.all(
    [...context.apps.values()].map(async (app): Promise<AppStatus[]> => {
      const [deploys, approves] = await Promise.all(
        (["deployers", "approvers"] as const).map((role) => hasRole(asking, app, role).catch(() => false)),
      );
      if (!deploys && !approves) return [];
      const reading = statuses.get(app) ?? statusOf(context, app);
      statuses.set(app, reading);
      const status = await reading;
      const rollout = status.shown?.rollout;
      if (!rollout) return [status];
      const kind = rollout.status.degraded ? "person" : rollout.status.waiting?.kind;
      const hasApproved = approvalsGiven(rollout, app.approvalExpiry, Date.now()).some(({ by }) => by === user);
      const mayApprove = approves && (app.selfApproval || latestRelease(rollout).by !== user) && !hasApproved;
      const waitsForMe =
        kind === "approval" ? mayApprove : deploys && (kind === "click" || kind === "person" || kind === "git");
      return [{ ...status, waitsForMe }];
    }),
  );
  return mine.flat();
}
