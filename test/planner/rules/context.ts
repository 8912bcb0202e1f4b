// Plan contexts that are made by hand, so that each safety rule can be asked about its edges.
import { newRollout } from "../../../src/planner/actions/targets.js";
import { activeClusters, planContext } from "../../../src/planner/context.js";
import type { ClusterStatus } from "../../../src/planner/model/cluster-status.js";
import type { Fleet, FleetCluster } from "../../../src/planner/model/fleet.js";
import type { Release } from "../../../src/planner/model/release.js";
import type { Rules } from "../../../src/planner/model/rules.js";
import type { ClusterSpec, RolloutSpec, Step } from "../../../src/planner/model/spec.js";
import type { RolloutStatus } from "../../../src/planner/model/status.js";
import { PROMOTED } from "../../../src/planner/model/targets.js";

export const NOW = 1_000_000;

const revision = (fingerprint: string) => ({ fingerprint, template: { spec: { containers: [] } } });
export const release = (fingerprint: string, more: Partial<Release> = {}): Release => ({
  ...revision(fingerprint),
  approved: revision("old"),
  by: "U1",
  source: "typed",
  changes: [],
  newDependencies: [],
  notes: [],
  ...more,
});

export const cluster = (name: string): FleetCluster => ({
  name,
  labels: {},
  ready: true,
  size: 4,
  surge: 1,
  unavailable: 0,
  overrides: "",
  dependenciesArrived: true,
});

export const step = (more: Partial<Step> = {}): Step => ({
  id: 7,
  kind: "promote",
  to: PROMOTED,
  clusters: [],
  by: "U1",
  askedAt: 0,
  approvals: [],
  ...more,
});

export const HEALTHY = { reachedAt: NOW - 5000, healthyAt: NOW - 5000 };

type Member = Partial<ClusterSpec & ClusterStatus> & { cluster?: Partial<FleetCluster> };

interface Given {
  /** By name. Each is promoted unless it says otherwise. */
  members?: Record<string, Member>;
  rules?: Partial<Rules>;
  spec?: Partial<RolloutSpec>;
  status?: Partial<RolloutStatus>;
  fleet?: Partial<Fleet>;
}

export function given({ members = {}, rules, spec, status, fleet }: Given = {}) {
  const rollout = newRollout(
    { id: "r1", app: "a", channel: "C1", workload: { namespace: "a", kind: "Deployment", name: "a" } },
    release("new"),
    0,
  );
  const clusters = Object.entries(members).map(
    ([name, { target = PROMOTED, step: id = 1, skipped, cluster: own, ...seen }]) => {
      rollout.spec.clusters[name] = { target, step: id, skipped };
      rollout.status.clusters[name] = { since: 0, ...seen };
      return { ...cluster(name), ...own };
    },
  );
  Object.assign(rollout.spec, spec);
  Object.assign(rollout.status, status);
  const seen = {
    clusters,
    canaries: {},
    objects: {},
    claimedByOtherPolicy: false,
    dependenciesHandedOver: true,
    gitops: false,
    confirmed: true,
    ...fleet,
  };
  const context = planContext(
    rollout,
    seen,
    { groups: [], approvals: 1, approvalExpiry: 1000, onFailure: "rollback", freezes: [], ...rules },
    NOW,
  );
  return { context, members: activeClusters(context) };
}
