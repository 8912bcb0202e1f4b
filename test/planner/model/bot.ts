// The reconcile and inspect jobs: observe, plan, record, write.
import { probedWorkloads } from "../../../src/planner/health/probed.js";
import type { Plan, Write } from "../../../src/planner/context.js";
import type { DesiredWorkload, Probe } from "../../../src/planner/model/cluster-status.js";
import type { Fleet, FleetCluster, ObservedWorkload } from "../../../src/planner/model/fleet.js";
import type { Rollout, RolloutEvent } from "../../../src/planner/model/rollout.js";
import { plan } from "../../../src/planner/plan.js";
import { baselineOf, guardDue } from "./guard.js";
import type { Member, Track } from "./member.js";
import type { World } from "./world.js";

const NO_LABELS = {};

export class Bot {
  rollout?: Rollout;
  rollouts = 0;
  private readonly records: Rollout[] = [];
  readonly events: (RolloutEvent & { at: number })[] = [];
  readonly writes: Write[] = [];
  readonly looks: { at: number; cluster: string }[] = [];
  readonly wake: () => void;
  onPlan?: (next: Plan, before: Rollout, fleet: Fleet) => void;
  private readonly probes = new Map<string, Probe>();
  private readonly looking = new Set<string>();
  private writing = 0;
  private wakeAt?: number;

  constructor(private readonly world: World) {
    this.wake = world.clock.controller("plan", () => this.reconcile());
  }

  observe(confirmed = false): Fleet {
    const { karmada, members, limits, setup } = this.world;
    const { template, guard, objects, binding, sizes, variants } = karmada.seen;
    const { rollout } = this;
    const isRelease = rollout && template.version === this.world.versionOf(rollout);
    const canaries: Fleet["canaries"] = {};
    const clusters: FleetCluster[] = [];
    for (const { name, ready, stable, canary, autoscaled, network } of members) {
      const state = this.rollout?.status.clusters[name];
      const variant = variants.get(name) ?? 0;
      const observed = ({ seen }: Track, desired?: DesiredWorkload): ObservedWorkload | undefined => {
        const isOrdered = desired && (desired.revision > 0 || desired === state?.canary);
        const isIntact =
          !isOrdered ||
          (seen?.version === this.world.versionOf(rollout!, desired.revision) && seen.variant === variant);
        return seen && !isIntact ? { ...seen, intact: false } : seen;
      };
      const [size, hasCanaryWorkload] = [sizes.get(name), observed(canary, state?.canary)];
      if (hasCanaryWorkload) canaries[name] = hasCanaryWorkload;
      if (!size) continue;
      clusters.push({
        name,
        labels: NO_LABELS,
        ready,
        // Of a count that the member owns, Karmada knows only the pods that its status counts.
        size: (this.world.autoscaler === "member" && stable.seen?.replicas) || size,
        autoscaled,
        surge: limits.surge,
        unavailable: limits.unavailable,
        overrides: String(variant),
        partitioned: setup.partitioned,
        stable: observed(stable, state?.stable),
        traffic: network && state?.traffic && { ...network.seen, source: String(this.world.routeEdits) },
        dependenciesArrived:
          !setup.newDependencies ||
          (guard
            ? !rollout || karmada.kept.has(this.world.versionOf(rollout))
            : canary.deployment !== undefined || isRelease === true),
        probe: this.probes.get(name),
      });
    }
    const { version, generation } = baselineOf(karmada.seen);
    return {
      guard: guard && { record: guard, live: `v${template.version}` },
      template: { fingerprint: `v${version}`, generation, changes: [] },
      clusters,
      canaries,
      objects,
      canaryBinding: binding && { clusters: binding, scheduled: true },
      knowsRoute: true,
      claimedByOtherPolicy: false,
      dependenciesHandedOver: isRelease === true,
      gitops: !guard && (setup.gitops ?? false),
      confirmed,
    };
  }

  open() {
    this.rollouts++;
    this.probes.clear();
    this.records.length = 0;
  }

  /** A worker that was frozen plans from a record that is out of date by now. */
  wakeLate() {
    const { clock, judge, rules } = this.world;
    const fleet = this.observe(true);
    const earlier = this.records[clock.below(this.records.length)];
    if (earlier) judge.requireCurrent(plan(earlier, fleet, rules, clock.now), fleet);
    return earlier !== undefined;
  }

  record(rollout: Rollout, events: RolloutEvent[]) {
    if (events.length > 0) this.records.push(rollout);
    this.rollout = rollout;
    for (const event of events) this.events.push({ ...event, at: this.world.clock.now });
  }

  private reconcile() {
    this.drive();
    if (this.writing === 0) this.keepDependencies();
    if (this.writing === 0) this.tendGuard();
  }

  private keepDependencies() {
    const { karmada, setup } = this.world;
    const version = this.rollout && this.world.versionOf(this.rollout);
    if (setup.guarded && setup.newDependencies && version !== undefined && !karmada.kept.has(version))
      this.send(() => karmada.kept.add(version));
  }

  private tendGuard() {
    const { karmada } = this.world;
    if (!guardDue(this.world)) return;
    karmada.seen.template = karmada.template;
    const [next, basis] = [guardDue(this.world), { ...karmada.seen }];
    if (next) this.send(() => karmada.setGuard(next, basis));
  }

  private send(write: () => void) {
    this.writing++;
    this.world.clock.soon("write", () => {
      write();
      if (--this.writing === 0) this.wake();
    });
  }

  private drive() {
    const { clock, karmada, rules, judge } = this.world;
    const before = this.rollout;
    if (!before || this.writing > 0) return;
    let fleet = this.observe();
    let next = plan(before, fleet, rules, clock.now);
    if (next.confirm) {
      karmada.reread();
      karmada.seen.template = karmada.template;
      fleet = this.observe(true);
      next = plan(before, fleet, rules, clock.now);
    }
    const { rollout, events, writes, probes, wakeAt } = next;
    this.record(rollout, events);
    this.onPlan?.(next, before, fleet);
    judge.planned(before, next, fleet);

    const basis = { ...karmada.seen };
    for (const write of writes) {
      this.writes.push(write);
      this.send(() => karmada.write(write, rollout, fleet, basis));
    }
    for (const [name, withChecks] of probes) this.probe(this.world.member(name), withChecks);
    if (wakeAt !== undefined && wakeAt !== this.wakeAt) clock.at(wakeAt, () => this.ring(wakeAt));
    this.wakeAt = wakeAt;
  }

  private ring(time: number) {
    if (this.wakeAt !== time) return;
    this.wakeAt = undefined;
    this.wake();
  }

  private probe(member: Member, withChecks: boolean) {
    const { clock, setup, verdicts } = this.world;
    const { name } = member;
    if (this.looking.has(name)) return;
    this.looking.add(name);
    this.looks.push({ at: clock.now, cluster: name });
    const reach = setup.proxy === false ? "denied" : member.cutAt === undefined ? "ok" : "unreachable";
    const probed = this.rollout && probedWorkloads(this.rollout, name);
    const newest = ({ pods, deployment }: Track) =>
      pods.filter(
        ({ version, variant }) => version === deployment?.spec.version && variant === deployment.spec.variant,
      );
    const unready = [
      ...(probed?.stable ? newest(member.stable) : []),
      ...(probed?.canary ? newest(member.canary) : []),
    ].filter(({ ready }) => !ready && reach === "ok");
    const terminal = unready.some((pod) => pod.terminal);
    const verdict = verdicts[name]?.verdict ?? "pass";
    const probe: Probe = {
      at: clock.now,
      reach,
      problem: unready[0] && { text: terminal ? "CrashLoopBackOff" : "a pod is not ready yet", terminal },
      checks: withChecks && reach !== "unreachable" ? [{ name: "errors", verdict, detail: verdict }] : undefined,
    };
    clock.soon("probe", () => {
      this.looking.delete(name);
      this.probes.set(name, probe);
      this.wake();
    });
  }
}
