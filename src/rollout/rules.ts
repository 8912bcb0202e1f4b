// What the planner is told of an app's configuration.
import type { Amount } from "./amounts.js";
import type { FleetCluster } from "./fleet.js";
import { type LabelSelector, labelsMatch } from "./labels.js";

export interface Group {
  name: string;
  clusters?: string[];
  selector?: LabelSelector;
  approval: boolean;
}

export interface Strategy {
  type: "All" | "Progressive" | "ProgressivePerGroup";
  mandatoryGroups: string[];
  maxConcurrency?: Amount;
  maxFailures: Amount;
  minSuccessTime?: number;
  /** Infinity for none. */
  progressDeadline?: number;
}

export interface Rules {
  groups: Group[];
  strategy?: Strategy;
  approvals: number;
  approvalExpiry: number;
  onFailure: "rollback" | "pause";
  /** Set when the app has checks. */
  checkInterval?: number;
  freeze?: { reason: string; until?: number };
}

export function inGroup(group: Group, { name, labels }: Pick<FleetCluster, "name" | "labels">): boolean {
  return group.selector ? labelsMatch(labels, group.selector) : (group.clusters ?? []).includes(name);
}

/** A cluster takes its place in the order from the first group that has it. */
export function groupOf({ groups }: Pick<Rules, "groups">, cluster: FleetCluster): Group | undefined {
  return groups.find((group) => inGroup(group, cluster));
}
