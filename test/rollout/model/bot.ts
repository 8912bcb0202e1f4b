// The reconcile and inspect jobs: observe, plan, record, write.
import type { Deployed, Fleet, FleetCluster } from "../../../src/rollout/fleet.js";
import type { Inspection, Order, Rollout, RolloutEvent } from "../../../src/rollout/model.js";
import { type Plan, plan } from "../../../src/rollout/plan.js";
import type { Write } from "../../../src/rollout/writes.js";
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
  private readonly inspections = new Map<string, Inspection>();
  private readonly looking = new Set<string>();
  private writing = 0;
  private wakeAt?: number;

  constructor(private readonly world: World) {
    this.wake = world.clock.controller("plan", () => this.reconcile());
  }

  observe(confirmed = false): Fleet {
    const { karmada, members, limits, setup } = this.world;
    const { template, objects, binding, sizes, variants } = karmada.seen;
    const { rollout } = this;
    const isRelease = rollout && template.version === this.world.versionOf(rollout);
    const copies: Fleet["copies"] = {};
    const clusters: FleetCluster[] = [];
    for (const { name, ready, base, copy } of members) {
      const state = this.rollout?.clusters[name];
      const variant = variants.get(name) ?? 0;
      const deployed = ({ seen }: Track, order?: Order): Deployed | undefined => {
        const isOrdered = order && (order.release > 0 || order === state?.copy);
        const isIntact =
          !isOrdered || (seen?.version === this.world.versionOf(rollout!, order.release) && seen.variant === variant);
        return seen && !isIntact ? { ...seen, intact: false } : seen;
      };
      const [size, copied] = [sizes.get(name), deployed(copy, state?.copy)];
      if (copied) copies[name] = copied;
      if (!size) continue;
      clusters.push({
        name,
        labels: NO_LABELS,
        ready,
        size,
        surge: limits.surge,
        unavailable: limits.unavailable,
        overrides: String(variant),
        partitioned: setup.partitioned,
        base: deployed(base, state?.base),
        dependenciesArrived: !setup.carries || copy.deployment !== undefined || isRelease === true,
        inspection: this.inspections.get(name),
      });
    }
    return {
      template: { fingerprint: `v${template.version}`, generation: template.generation, changes: [] },
      clusters,
      copies,
      objects,
      copyBinding: binding && { clusters: binding, scheduled: true },
      captured: false,
      dependenciesHandedOver: isRelease === true,
      gitops: setup.gitops ?? false,
      confirmed,
    };
  }

  open() {
    this.rollouts++;
    this.inspections.clear();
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
    const { rollout, events, writes, inspect, wakeAt } = next;
    this.record(rollout, events);
    this.onPlan?.(next, before, fleet);
    judge.planned(before, next, fleet);

    for (const write of writes) {
      this.writing++;
      this.writes.push(write);
      clock.soon("write", () => {
        karmada.write(write, rollout, fleet);
        if (--this.writing === 0) this.wake();
      });
    }
    for (const [name, withChecks] of inspect) this.inspect(this.world.member(name), withChecks);
    if (wakeAt !== undefined && wakeAt !== this.wakeAt) clock.at(wakeAt, () => this.ring(wakeAt));
    this.wakeAt = wakeAt;
  }

  private ring(time: number) {
    if (this.wakeAt !== time) return;
    this.wakeAt = undefined;
    this.wake();
  }

  private inspect(member: Member, withChecks: boolean) {
    const { clock, setup, verdicts } = this.world;
    const { name } = member;
    if (this.looking.has(name)) return;
    this.looking.add(name);
    this.looks.push({ at: clock.now, cluster: name });
    const reach = setup.proxy === false ? "denied" : member.cutAt === undefined ? "ok" : "unreachable";
    const { base, copy, stage } = this.rollout?.clusters[name] ?? {};
    const newest = ({ pods, deployment }: Track) =>
      pods.filter(
        ({ version, variant }) => version === deployment?.spec.version && variant === deployment.spec.variant,
      );
    const unready = [
      ...(base && (base.release > 0 || stage?.kind === "stable") ? newest(member.base) : []),
      ...(copy && !copy.leaving ? newest(member.copy) : []),
    ].filter(({ ready }) => !ready && reach === "ok");
    const hopeless = unready.some((pod) => pod.hopeless);
    const verdict = verdicts[name]?.verdict ?? "pass";
    const inspection: Inspection = {
      at: clock.now,
      reach,
      problem: unready[0] && { text: hopeless ? "CrashLoopBackOff" : "a pod is not ready yet", hopeless },
      checks: withChecks && reach !== "unreachable" ? [{ name: "errors", verdict, detail: verdict }] : undefined,
    };
    clock.soon("inspect", () => {
      this.looking.delete(name);
      this.inspections.set(name, inspection);
      this.wake();
    });
  }
}
