import type { ClusterStatus } from "./model/cluster-status.js";
import type { Fleet, FleetCluster } from "./model/fleet.js";
import type { Rollout, RolloutEvent } from "./model/rollout.js";
import { type Rules, rulesFor } from "./model/rules.js";
import type { ClusterSpec } from "./model/spec.js";
import type { BotObject } from "./model/status.js";

/** A record being changed, and what there is to say about it. */
export interface Draft {
  rollout: Rollout;
  now: number;
  events: RolloutEvent[];
}

/** A change of replicas, for the log. */
export interface Scaling {
  workload: string;
  from: number;
  to: number;
  reason: "Target" | "MinAvailable" | "MaxReplicas" | "OldPodsFirst";
  numbers: Record<string, number>;
}

export interface Plan {
  /** To be stored, with the events, before any write is made. */
  rollout: Rollout;
  events: RolloutEvent[];
  writes: Write[];
  scaling: Scaling[];
  /** Clusters to probe before planning again, and whether to run their checks too. */
  probes: Map<string, boolean>;
  /** Read the template and the bot's objects directly, and plan again from the same record. */
  confirm: boolean;
  wakeAt?: number;
}

/** One run of the planner. */
export interface PlanContext extends Draft, Plan {
  stored: Rollout;
  fleet: Fleet;
  rules: Rules;
  /** Capacity depends on this plan's writes. */
  urgent?: boolean;
}

/** A cluster that runs the app and has been given a target. */
export interface ActiveCluster {
  cluster: FleetCluster;
  spec: ClusterSpec;
  status: ClusterStatus;
}

export function draftOf(rollout: Rollout, now: number): Draft {
  // Releases never change once they are recorded, and are most of the record's size.
  const draft = cloned({ ...rollout, spec: { ...rollout.spec, releases: [] as unknown } }) as Rollout;
  draft.spec.releases = [...rollout.spec.releases];
  return { rollout: draft, now, events: [] };
}

/** A record is plain JSON. structuredClone would take a third of the planner's time. */
function cloned<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(cloned) as T;
  const clone = { ...value };
  for (const key in clone) if (typeof clone[key] === "object") clone[key] = cloned(clone[key]);
  return clone;
}

export function planContext(stored: Rollout, fleet: Fleet, rules: Rules, now: number): PlanContext {
  // Spelt out, because V8 takes many times as long over a spread with further fields.
  const { rollout, events } = draftOf(stored, now);
  const [probes, own] = [new Map<string, boolean>(), rulesFor(stored, rules)];
  return { rollout, now, events, writes: [], scaling: [], probes, confirm: false, stored, fleet, rules: own };
}

export function activeClusters({ rollout, fleet }: PlanContext): ActiveCluster[] {
  return fleet.clusters.flatMap((cluster) => {
    const [spec, status] = [rollout.spec.clusters[cluster.name], rollout.status.clusters[cluster.name]];
    return spec?.target && status ? [{ cluster, spec, status }] : [];
  });
}

export function clusterNames(clusters: Pick<ActiveCluster, "cluster">[]): string[] {
  return clusters.map(({ cluster }) => cluster.name);
}

export function tell({ events }: Draft, kind: RolloutEvent["kind"], text: string, by?: string): void {
  events.push(by ? { kind, text, by } : { kind, text });
}

/** Ends the turn, which makes every button drawn so far stale. */
export function decide(draft: Draft, kind: RolloutEvent["kind"], text: string, by?: string): void {
  const { status } = draft.rollout;
  status.turn++;
  status.lastDecision = { text, by, at: draft.now };
  status.next = status.waiting = undefined;
  if (by) status.activeAt = draft.now;
  tell(draft, kind, text, by);
}

/** Books a wake-up for the moment. Returns true once it has come. */
export function waitUntil(context: PlanContext, moment: number): boolean {
  if (context.now < moment && moment < (context.wakeAt ?? Infinity)) context.wakeAt = moment;
  return context.now >= moment;
}

/** Asks for the fleet to be read directly. Returns true once it was. */
export function confirmFleet(context: PlanContext): boolean {
  context.confirm ||= !context.fleet.confirmed;
  return context.fleet.confirmed;
}

export function requestProbe({ probes }: PlanContext, name: string, withChecks = false): void {
  probes.set(name, withChecks || probes.get(name) === true);
}

export type Write = { /** Its name, where there are several. */ workload?: string } &
  /** An OverridePolicy is created without rules, so that one from a late worker starts no pod. */
  (
    | { action: "create" | "update" | "delete"; object: BotObject }
    /** `save` writes the ConfigMaps that the template names. */
    | { action: "commit" | "disown" | "save"; object: "template" }
    | { action: "approve" | "reject"; object: "guard" }
  );
