// What people have asked for and allowed, as the judge heard it. It takes none of this from the bot's record.
import type { Target } from "../../../src/planner/model/targets.js";
import type { Spec } from "../model/deployment.js";

/** One command, and the steps that it queued. */
export interface Ask {
  by: string;
  at: number;
  wait?: number;
  /** Of a configured step: the soak that the one before it asks for. */
  after?: number;
  /** Its clusters need not take turns: the card had offered just these, or it is a rollback. */
  together?: boolean;
  /** Not its first step, which has to soak what went before. */
  unasked?: boolean;
  /** When each person approved, the asker among them where asking counts. */
  approvals: Map<string, number>;
  /** The freezes that were in force when an emergency was declared for it. */
  passes?: string[];
}

export function rank(target: Target) {
  return target.kind === "wave" ? target.percent : { stable: -1, canary: 0, promoted: 101 }[target.kind];
}

export class Ledger {
  /** The version that may run anywhere: the first, one that was rightly finalized, or one that someone else wrote past no guard. */
  approved = 0;
  /** Pods of these may still start, until every cluster has caught up with the approved one. */
  readonly outgoing = new Set<number>();
  /** The last good version: where a rollback has to end. */
  previous?: number;
  /** The versions that this rollout was asked to ship, and every cluster that was named for them. */
  readonly releases = new Set<number>();
  readonly named = new Set<string>();
  /** The furthest stage that stands asked for each cluster, as its rank. */
  readonly furthest = new Map<string, number>();
  /** By the id of their move. */
  readonly asks = new Map<number, Ask>();
  /** By "version/group". */
  readonly groupApprovals = new Map<string, Set<string>>();
  limits: Partial<Pick<Spec, "surge" | "unavailable">> = {};
  isPaused = false;
  isRollback = false;
  wantsFinalize = false;

  /** A rollout opens. */
  begin() {
    for (const each of [this.releases, this.named, this.furthest, this.asks, this.groupApprovals]) each.clear();
    Object.assign(this, { limits: {}, isPaused: false, isRollback: false, wantsFinalize: false });
  }

  allow(clusters: string[], target: Target) {
    for (const name of clusters) {
      this.named.add(name);
      this.furthest.set(name, Math.max(rank(target), this.furthest.get(name) ?? -1));
    }
  }

  approve(version: number) {
    if (version === this.approved) return;
    this.outgoing.add(this.approved);
    this.approved = version;
  }
}
