// What the planner is told of an app's configuration.
import type { Amount } from "./amounts.js";
import type { BeforeJob } from "./cluster-status.js";
import type { FleetCluster } from "./fleet.js";
import { type LabelSelector, labelsMatch } from "./labels.js";
import type { Rollout } from "./rollout.js";
import type { Step } from "./spec.js";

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
  /** By the check's name. */
  failureLimits?: Record<string, number>;
  before?: BeforeJob[];
  /** Those in force, the one that lasts longest first. */
  freezes: Freeze[];
  /** When the next recurring one begins. */
  nextFreeze?: number;
}

export interface Freeze {
  id: string;
  reason: string;
  until?: number;
}

/** The longest of the freezes that an emergency, if any, does not pass. */
export function freezeFor({ freezes }: Pick<Rules, "freezes">, passes: Step["passes"]): Freeze | undefined {
  return freezes.find(({ id }) => !passes?.freezes?.includes(id));
}

/** What failed in the incident may well fail a rollback too, so that has no checks or Jobs, and no freeze holds it. */
export function rulesFor({ spec }: Rollout, rules: Rules): Rules {
  return spec.rollbackOf
    ? { ...rules, checkInterval: undefined, before: [], freezes: [], nextFreeze: undefined }
    : rules;
}

export function inGroup(group: Group, { name, labels }: Pick<FleetCluster, "name" | "labels">): boolean {
  return group.selector ? labelsMatch(labels, group.selector) : (group.clusters ?? []).includes(name);
}

/** A cluster takes its place in the order from the first group that has it. */
export function groupOf({ groups }: Pick<Rules, "groups">, cluster: FleetCluster): Group | undefined {
  return groups.find((group) => inGroup(group, cluster));
}
