// Where an app stands, for `status`, `clusters` and the App Home. It changes nothing.
import { freezesInForce } from "../config/rules.js";
import type { App } from "../config/schema.js";
import { clustersOf, evictionsOf, observe } from "../karmada/observe/fleet.js";
import { render, targetClustersOf, type UserOverrides } from "../karmada/observe/placement.js";
import { ageOf, podsIn } from "../planner/health/running.js";
import type { Labels } from "../planner/model/labels.js";
import type { PodTemplate } from "../planner/model/pod-template.js";
import type { Revision } from "../planner/model/release.js";
import { currentRelease, latestRelease, type Rollout } from "../planner/model/rollout.js";
import { groupOf, type Rules } from "../planner/model/rules.js";
import type { ClusterSummary } from "../planner/model/status.js";
import { approvalsGiven } from "../planner/steps/gates/approval.js";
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

function rowsOf({ planes }: Services, app: App, rollout: Rollout | undefined): ClusterRow[] {
  const plane = planes.of(app);
  const workload = plane.workloads.get(app.workload.namespace, app.workload.name);
  if (!workload) return [];
  const observed = rollout && observe(plane, rollout, app.gitops);
  const targetClusters = observed?.targetClusters ?? targetClustersOf(plane, app.workload);
  const template = { fingerprint: workload.fingerprint, generation: workload.metadata.generation ?? 0 };
  const known: Revision[] = [
    { fingerprint: workload.fingerprint, template: workload.spec.template },
    ...(rollout?.spec.releases.flatMap((release) => [release, release.approved]) ?? []),
  ];
  const versions = new Map<UserOverrides | undefined, Map<string, string>>(
    [...new Set(targetClusters.map(({ userOverrides }) => userOverrides))].map((userOverrides) => [
      userOverrides,
      new Map(known.map((each) => [each.fingerprint, versionOf(render(each.template, userOverrides.replay).template)])),
    ]),
  );
  const summaries = new Map(rollout?.status.summary.map((summary) => [summary.name, summary]));
  const rank = { old: 0, replaced: 1, new: 2 };
  return (observed?.fleet.clusters ?? clustersOf(plane, app.workload, targetClusters)).map((cluster, index) => {
    const { name, ready, labels, size } = cluster;
    const pods = podsIn(rollout, cluster, observed?.fleet.canaries[name], template)
      .map(({ fingerprint, ...counts }) => ({
        ...counts,
        version: versions.get(targetClusters[index]?.userOverrides)?.get(fingerprint),
        age: rollout ? ageOf(rollout, fingerprint) : ("old" as const),
      }))
      .sort((a, b) => rank[a.age] - rank[b.age] || Number(Boolean(a.version)) - Number(Boolean(b.version)));
    return { name, ready, labels, group: groupOf(app, cluster)?.name, size, pods, summary: summaries.get(name) };
  });
}

export async function statusOf(services: Services, app: App): Promise<AppStatus> {
  const { rollouts, deliveries, redis, planes } = services;
  const [stored, freezes] = await Promise.all([rollouts.open(app.name), freezesOf(redis, app.name)]);
  const open = stored?.rollout;
  const plane = planes.of(app);
  const isLive = !plane.problemFor(app.workload);
  const clusters = isLive ? rowsOf(services, app, open) : [];
  const problem = isLive ? "Karmada has scheduled it to no cluster." : "The bot cannot see Karmada just now.";
  const finalized = open ? undefined : (await rollouts.lastFinalized(app.name, Infinity))?.rollout;
  const template = plane.workloads.get(app.workload.namespace, app.workload.name);
  const isFailing = finalized?.status.degraded && currentRelease(finalized).fingerprint === template?.fingerprint;
  const rollout = isFailing ? finalized : open;
  return {
    name: app.name,
    context: app.context,
    channel: app.channel,
    clusters,
    evicting: evictionsOf(plane, app.workload).map(({ name }) => name),
    problem: clusters.length > 0 ? undefined : problem,
    shown: rollout && { rollout, permalink: (await deliveries.get(rollout.id)).permalink },
    freezes: freezesInForce(app, freezes, Date.now()),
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
