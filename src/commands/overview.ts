// `status`, `clusters`, `history`, `logs` and the App Home. They change nothing.
import { freezeOf } from "../config/rules.js";
import type { App } from "../config/schema.js";
import { isReady, lookInto } from "../karmada/member-pods.js";
import { readLog } from "../karmada/logs.js";
import { clustersOf } from "../karmada/observe.js";
import { render, sitesOf } from "../karmada/placement.js";
import { redactorOf } from "../karmada/secrets.js";
import { approvalsGiven } from "../rollout/gates.js";
import type { Labels } from "../rollout/labels.js";
import type { Ending } from "../rollout/lineage.js";
import { currentRelease, type Rollout, type Stage } from "../rollout/model.js";
import type { PodTemplate } from "../rollout/pod-template.js";
import { groupOf, type Rules } from "../rollout/rules.js";
import { STABLE, stageOf } from "../rollout/stages.js";
import type { Services } from "../services.js";
import { freezesOf } from "../store/freezes.js";
import { hasRole, requireRole } from "./access.js";
import { type AppContext, type Context, livePlane, type Reply } from "./context.js";
import type { Command } from "./parse.js";
import { Refusal } from "./refusal.js";
import { namedClusters } from "./situation.js";

const HISTORY_PAGE = 10;

export interface ClusterRow {
  name: string;
  ready: boolean;
  labels: Labels;
  group?: string;
  size: number;
  available: number;
  version: string;
  stage: Stage;
  /** The release's version, where the cluster has some of it. */
  newVersion?: string;
}

export interface AppStatus {
  name: string;
  context?: string;
  channel: string;
  clusters: ClusterRow[];
  /** Why the clusters are not known. */
  problem?: string;
  open?: { rollout: Rollout; permalink?: string };
  freeze?: Rules["freeze"];
  waitsForMe?: boolean;
}

export interface HistoryPage {
  app: string;
  page: number;
  hasMore: boolean;
  entries: (Pick<Ending, "id" | "at" | "by" | "changes" | "isRollback" | "reason"> & {
    outcome: Ending["outcome"] | "open";
    permalink?: string;
  })[];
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
  const template = plane.workloads.get(app.workload.namespace, app.workload.name)?.spec.template;
  const sites = sitesOf(plane, app.workload);
  const versions = new Map(
    [...new Set(sites.map(({ overlay }) => overlay))].map((overlay) => {
      const templates = [template, rollout && currentRelease(rollout).template];
      return [overlay, templates.map((each) => each && versionOf(render(each, overlay.replay).template))];
    }),
  );
  return clustersOf(plane, app.workload, sites).map((cluster, index) => {
    const { name, ready, labels, size, base } = cluster;
    const [version = "", newVersion] = (sites[index] && versions.get(sites[index].overlay)) ?? [];
    const stage = rollout ? stageOf(rollout, name) : STABLE;
    const summary = rollout?.summary.find((each) => each.name === name && stage.kind === "shifted");
    const available = summary ? Math.min(size, summary.oldPods + summary.newReady) : (base?.available ?? 0);
    return {
      name,
      ready,
      labels,
      group: groupOf(app, cluster)?.name,
      size,
      available,
      version,
      stage,
      newVersion: stage.kind === "stable" ? undefined : newVersion,
    };
  });
}

export async function statusOf(services: Services, app: App): Promise<AppStatus> {
  const { rollouts, deliveries, redis, planes } = services;
  const [stored, freezes] = await Promise.all([rollouts.open(app.name), freezesOf(redis, app.name)]);
  const rollout = stored?.rollout;
  const plane = planes.of(app);
  const clusters = plane.live ? rowsOf(services, app, rollout) : [];
  const problem = plane.live ? "Karmada has scheduled it to no cluster." : "The bot cannot see Karmada just now.";
  return {
    name: app.name,
    context: app.context,
    channel: app.channel,
    clusters,
    problem: clusters.length > 0 ? undefined : problem,
    open: rollout && { rollout, permalink: (await deliveries.get(rollout.id)).permalink },
    freeze: freezeOf(app, freezes, Date.now()),
  };
}

export async function clusters(context: AppContext): Promise<Reply> {
  livePlane(context);
  const { app, rollouts } = context;
  return { kind: "clusters", app: app.name, clusters: rowsOf(context, app, (await rollouts.open(app.name))?.rollout) };
}

export async function history(
  { app, rollouts, deliveries }: AppContext,
  { options: { page = 1 } }: Command,
): Promise<Reply> {
  const [endings, open] = await Promise.all([
    rollouts.endings(app.name, (page - 1) * HISTORY_PAGE, HISTORY_PAGE + 1),
    page === 1 ? rollouts.open(app.name) : undefined,
  ]);
  const listed: HistoryPage["entries"] = endings.slice(0, HISTORY_PAGE);
  if (open) {
    const { id, createdAt, rollbackOf } = open.rollout;
    const { by, changes } = currentRelease(open.rollout);
    listed.unshift({ id, at: createdAt, by, changes, outcome: "open", isRollback: rollbackOf !== undefined });
  }
  const entries = await Promise.all(
    listed.map(async (entry) => ({ ...entry, permalink: (await deliveries.get(entry.id)).permalink })),
  );
  return { kind: "history", app: app.name, page, hasMore: endings.length > HISTORY_PAGE, entries };
}

export async function logs(context: AppContext, command: Command): Promise<Reply> {
  await requireRole(context, "deployers");
  const { app, rollouts } = context;
  const [cluster = "", another] = namedClusters(context, command.clusters);
  if (another) throw new Refusal("syntax", "`logs` takes one cluster.");
  const rollout = (await rollouts.open(app.name))?.rollout;
  const plane = livePlane(context);
  const unavailable = (error: Error): never => {
    throw new Refusal(
      "unavailable",
      `The bot cannot read logs in ${cluster} through the cluster proxy: ${error.message}`,
    );
  };
  const pods = rollout ? (await lookInto(plane, rollout, cluster).catch(unavailable)).pods : [];
  const pod = pods.find((candidate) => !isReady(candidate)) ?? pods[0];
  if (!pod) throw new Refusal("state", `No pod of an open rollout is in ${cluster}.`);
  const { title, text } = await readLog(plane, cluster, app.workload.namespace, pod).catch(unavailable);
  return { kind: "logs", title, text: redactorOf(plane, app.workload, rollout?.releases ?? [])(text) };
}

/** The apps in which this person has a role; others may be operated in channels that they cannot see. */
export async function homeOf(context: Services & Pick<Context, "directory">, user: string): Promise<AppStatus[]> {
  const asking = { directory: context.directory, request: { user } };
  const statuses = await Promise.all(
    [...context.apps.values()].map(async (app): Promise<AppStatus[]> => {
      const [deploys, approves] = await Promise.all(
        (["deployers", "approvers"] as const).map((role) => hasRole(asking, app, role).catch(() => false)),
      );
      if (!deploys && !approves) return [];
      const status = await statusOf(context, app);
      const rollout = status.open?.rollout;
      const kind = rollout?.waiting?.kind;
      const [move] = rollout?.queue ?? [];
      const isAuthor = rollout !== undefined && (move?.release ?? currentRelease(rollout)).by === user;
      const hasApproved =
        rollout && approvalsGiven(rollout, app.approvalExpiry, Date.now()).some(({ by }) => by === user);
      const mayApprove = approves && (app.selfApproval || !isAuthor) && !hasApproved;
      return [
        {
          ...status,
          waitsForMe:
            kind === "approval" ? mayApprove : deploys && (kind === "click" || kind === "person" || kind === "git"),
        },
      ];
    }),
  );
  return statuses.flat();
}
