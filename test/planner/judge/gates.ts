// Guarantees 6 and 10, and the gates: whether a plan had the right to take the release further.
import { type Rollout, targetOf } from "../../../src/planner/model/rollout.js";
import type { Step } from "../../../src/planner/model/spec.js";
import { isAllNew, isBehind, newPods } from "../../../src/planner/model/targets.js";
import { clusterState } from "../model/clusters.js";
import type { Member } from "../model/member.js";
import type { World } from "../model/world.js";
import { Violation } from "./allowances.js";
import { type Ask, rank } from "./ledger.js";

/** A direct look is trusted for half of this. */
const STALE_AFTER = 20_000;
const DEFAULT_SOAK = 30_000;

export class Gates {
  /** Since when each cluster has been healthy. The judge has checked each such claim against the pods. */
  readonly greenSince = new Map<Member, number>();

  constructor(private readonly world: World) {}

  planned(before: Rollout, after: Rollout) {
    const { members, judge } = this.world;
    if (before.spec.paused && after.spec.paused && judge.ledger.isPaused) this.requireStillness(before, after);
    if (after.spec.outcome || (after.spec.rollbackOf && !before.spec.rollbackOf)) return;
    const entering = members.filter(({ name }) => isBehind(targetOf(before, name), targetOf(after, name)));
    const finalizes =
      before.status.phase === "open" &&
      (after.status.phase === "committing" || (after.status.awaitsGit && !before.status.awaitsGit));
    const moveFor = ({ name }: Member) =>
      before.spec.queue.find(
        (step) =>
          step.kind !== "replace" &&
          (step.kind === "finalize" || step.clusters.includes(name)) &&
          JSON.stringify(step.to) === JSON.stringify(targetOf(after, name)),
      );

    if (after.spec.releases.length > before.spec.releases.length) {
      const taken = members.filter(({ name, size }) => size > 0 && targetOf(after, name).kind !== "stable");
      this.requireLeave(
        before.spec.queue.find(({ kind }) => kind === "replace"),
        taken,
        after,
        "replaced the release",
      );
    }
    if (entering.length > 0) {
      for (const member of entering) {
        if (rank(targetOf(after, member.name)) > (judge.ledger.furthest.get(member.name) ?? -1))
          throw new Violation("as asked", member, "went further than anyone asked");
        this.requireLeave(moveFor(member), [member], after, `took ${member.name} on`);
      }
      this.requireWitnesses(before, after, moveFor(entering[0])!, entering);
    }
    if (finalizes) {
      const step = before.spec.queue.find(({ kind }) => kind === "finalize");
      if (!judge.ledger.wantsFinalize) throw new Violation("as asked", undefined, "finalized unasked");
      this.requireLeave(
        step,
        members.filter(({ name }) => this.world.karmada.seen.sizes.get(name)),
        after,
        "finalized",
      );
      this.requireWitnesses(before, after, step!, []);
      judge.finalized(after);
    }
  }

  /** Somebody asked, nobody has paused, no freeze holds it, and enough people have approved. */
  private requireLeave(step: Step | undefined, clusters: Member[], after: Rollout, what: string) {
    const { rules, clock, judge } = this.world;
    const { asks, isPaused, isRollback, groupApprovals } = judge.ledger;
    const ask = step && asks.get(step.id);
    if (!step || !ask) throw new Violation("as asked", undefined, `${what} with no command behind it`);
    if (isPaused && step.kind !== "replace") throw new Violation("pause", undefined, `${what} while it was paused`);
    if (isRollback) return;
    if (rules.freezes.some(({ id, until = Infinity }) => clock.now < until && !ask.passes?.includes(id)))
      throw new Violation("freeze", undefined, `${what} in a freeze`);

    const guarded = rules.groups.filter(({ approval }) => approval);
    const approvers = [...ask.approvals].filter(([, at]) => clock.now - at < rules.approvalExpiry).length;
    const askerSuffices = rules.approvals === 1 && this.world.askingApproves;
    for (const member of clusters) {
      const groups = guarded.filter((group) => group.clusters?.includes(member.name));
      for (const { name } of groups) {
        if ((groupApprovals.get(`${this.world.versionOf(after)}/${name}`)?.size ?? 0) < rules.approvals)
          throw new Violation("approval", member, `got the release before group ${name} was approved`);
      }
      const isFree =
        (step.to.kind === "canary" && (step.to.share?.weight ?? 0) <= 50) ||
        (guarded.length > 0 && groups.length === 0);
      if (!isFree && !askerSuffices && approvers < rules.approvals)
        throw new Violation("approval", undefined, `${what} on ${approvers} of ${rules.approvals} approvals`);
    }
  }

  /** The release goes further only on the word of clusters that have soaked, and were alive and well a moment ago. */
  private requireWitnesses(before: Rollout, after: Rollout, step: Step, entering: Member[]) {
    const { members, clock, judge, karmada } = this.world;
    const ask = judge.ledger.asks.get(step.id)!;
    judge.path.took(step.id, entering.length === 0);
    const placed = members
      .flatMap(({ name, autoscaled }) => ({ name, autoscaled, size: karmada.seen.sizes.get(name) ?? 0 }))
      .filter(({ size }) => size > 0);
    const underWay: Member[] = [];
    for (const member of members) {
      const [was, state] = [clusterState(before, member.name), clusterState(after, member.name)];
      const seen = placed.find(({ name }) => name === member.name);
      if (!was || !state || !seen || state.skipped !== undefined || state.target.kind === "stable") continue;
      const finalizes = entering.length === 0;
      if (finalizes && !isAllNew(state.target, seen, placed))
        throw new Violation("no false green", member, "was not through when the template was written");
      if (newPods(was.target, seen, placed) === 0) continue;

      const isOfThisStep = was.step === step.id;
      const greenSince = this.greenSince.get(member);
      if (!isOfThisStep && this.mayOverlap(before, step, ask, member)) {
        this.requireVouching(member, before, true);
        continue;
      }
      // One that was green only within this very plan has no record of it left.
      const hasSoaked =
        clock.now >=
        (greenSince ?? (entering.includes(member) ? clock.now : Infinity)) + this.soakOf(ask, isOfThisStep);
      if (!hasSoaked && (finalizes || !isOfThisStep)) throw new Violation("soak", member, "had not soaked");
      if (!hasSoaked) underWay.push(member);
      else if (entering.includes(member)) this.requireVouching(member, before);
      else if (finalizes || !this.isEarlier(member)) this.requireVouching(member, after);
    }
    const moved = entering.filter(
      ({ name }) =>
        after.spec.clusters[name].step === step.id &&
        newPods(
          step.to,
          placed.find((each) => each.name === name)!,
          placed,
        ) > 0,
    );
    this.requirePace(
      step,
      ask,
      [...underWay, ...moved],
      after,
      placed.map(({ name }) => name),
    );
  }

  private isEarlier(member: Member) {
    const own = this.greenSince.get(member) ?? Infinity;
    const later = [...this.greenSince].filter(([other, since]) => other !== member && since >= own);
    return this.world.judge.allows("earlierClusters") && member.cutAt !== undefined && later.length >= 10;
  }

  private mayOverlap(before: Rollout, step: Step, ask: Ask, member: Member) {
    const { judge } = this.world;
    const staysWithinWave =
      step.to.kind === "wave" &&
      step.clusters.includes(member.name) &&
      step.clusters.every((name) => targetOf(before, name).kind === "wave");
    const isUnwatched = this.soakOf({ ...ask, unasked: true }, false) === 0 && !this.isChecked();
    return judge.allows("overlappingSteps") && staysWithinWave && isUnwatched;
  }

  private isChecked() {
    return this.world.rules.checkInterval !== undefined && !this.world.judge.ledger.isRollback;
  }

  private requireVouching(member: Member, rollout: Rollout, mayHaveOldPods = false) {
    const { clock, verdicts, judge } = this.world;
    if (member.cutAt !== undefined && member.cutAt < clock.now - STALE_AFTER)
      throw new Violation("no false green", member, "vouched for the release while it was dead");
    const { verdict = "pass", since = 0 } = verdicts[member.name] ?? {};
    if (this.isChecked() && verdict !== "pass" && since < clock.now - STALE_AFTER)
      throw new Violation("verdict", member, `vouched for the release although its check says ${verdict}`);
    judge.truth.requireGreen(member, rollout, mayHaveOldPods);
  }

  private soakOf({ wait: own, after, unasked }: Ask, isOfThisStep: boolean) {
    const wait = isOfThisStep ? own : (after ?? own);
    const configured = this.world.rules.strategy?.minSuccessTime;
    if (this.world.judge.ledger.isRollback) return wait ?? 0;
    return unasked || isOfThisStep ? Math.max(wait ?? configured ?? DEFAULT_SOAK, configured ?? 0) : (configured ?? 0);
  }

  /** As docs/strategies.md has it. */
  private requirePace(step: Step, ask: Ask, moving: Member[], after: Rollout, placed: string[]) {
    const { strategy, groups } = this.world.rules;
    if (ask.together || moving.length === 0) return;
    const named = placed.filter((name) => step.kind === "finalize" || step.clusters.includes(name));
    const first = groups
      .filter(({ name }) => strategy?.mandatoryGroups.includes(name))
      .flatMap(({ clusters = [] }) => clusters);
    const isFirst = moving.map(({ name }) => first.includes(name));
    if (isFirst.includes(true) && isFirst.includes(false))
      throw new Violation("concurrency", undefined, "went past a mandatory group before that had soaked");
    if (isFirst.includes(true) || (strategy && strategy.type !== "Progressive")) return;

    const share = strategy?.maxConcurrency ?? "25%";
    const window = typeof share === "number" ? share : Math.ceil((Number.parseInt(share) * named.length) / 100);
    const isProven = named.some(
      (name) => after.status.clusters[name] && !moving.some((member) => member.name === name),
    );
    const inSmallFleet = step.kind === "canary" || step.kind === "wave" ? named.length : 1;
    const most = strategy ? window : named.length <= 3 ? inSmallFleet : isProven ? window : 1;
    if (moving.length > most)
      throw new Violation("concurrency", undefined, `has ${moving.length} clusters under way, where ${most} may be`);
  }

  /** A pause orders no further pod of any release. */
  private requireStillness(before: Rollout, after: Rollout) {
    for (const member of this.world.members) {
      const [was, state] = [clusterState(before, member.name), clusterState(after, member.name)];
      if (!state || state.target.kind === "stable") continue;
      const updatesBase = (state.stable?.revision ?? 0) > 0 && !was?.stable?.revision;
      if (updatesBase || (state.canary?.replicas ?? 0) > (was?.canary?.replicas ?? 0))
        throw new Violation("pause", member, "was ordered more of the release while the rollout was paused");
    }
  }
}
