// Guarantees 6 and 10, and the gates: whether a plan had the right to take the release further.
import type { Move, Rollout } from "../../../src/rollout/model.js";
import { isAllNew, isBehind, newPods, stageOf } from "../../../src/rollout/stages.js";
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
    if (before.paused && after.paused && judge.ledger.isPaused) this.requireStillness(before, after);
    if (after.outcome || (after.rollbackOf && !before.rollbackOf)) return;
    const entering = members.filter(({ name }) => isBehind(stageOf(before, name), stageOf(after, name)));
    const finalizes =
      before.phase === "open" && (after.phase === "committing" || (after.awaitsGit && !before.awaitsGit));
    const moveFor = ({ name }: Member) =>
      before.queue.find(
        (move) =>
          move.kind !== "replace" &&
          (move.kind === "finalize" || move.clusters.includes(name)) &&
          JSON.stringify(move.to) === JSON.stringify(stageOf(after, name)),
      );

    if (after.releases.length > before.releases.length) {
      const taken = members.filter(({ name, size }) => size > 0 && stageOf(after, name).kind !== "stable");
      this.requireLeave(
        before.queue.find(({ kind }) => kind === "replace"),
        taken,
        after,
        "replaced the release",
      );
    }
    if (entering.length > 0) {
      for (const member of entering) {
        if (rank(stageOf(after, member.name)) > (judge.ledger.furthest.get(member.name) ?? -1))
          throw new Violation("as asked", member, "went further than anyone asked");
        this.requireLeave(moveFor(member), [member], after, `took ${member.name} on`);
      }
      this.requireWitnesses(before, after, moveFor(entering[0])!, entering);
    }
    if (finalizes) {
      const move = before.queue.find(({ kind }) => kind === "finalize");
      if (!judge.ledger.wantsFinalize) throw new Violation("as asked", undefined, "finalized unasked");
      this.requireLeave(
        move,
        members.filter(({ name }) => this.world.karmada.seen.sizes.get(name)),
        after,
        "finalized",
      );
      this.requireWitnesses(before, after, move!, []);
      judge.finalized(after);
    }
  }

  /** Somebody asked, nobody has paused, no freeze holds it, and enough people have approved. */
  private requireLeave(move: Move | undefined, clusters: Member[], after: Rollout, what: string) {
    const { rules, clock, judge } = this.world;
    const { asks, isPaused, isRollback, groupApprovals } = judge.ledger;
    const ask = move && asks.get(move.id);
    if (!move || !ask) throw new Violation("as asked", undefined, `${what} with no command behind it`);
    if (isPaused && move.kind !== "replace") throw new Violation("pause", undefined, `${what} while it was paused`);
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
      const isFree = move.to.kind === "canary" || (guarded.length > 0 && groups.length === 0);
      if (!isFree && !askerSuffices && approvers < rules.approvals)
        throw new Violation("approval", undefined, `${what} on ${approvers} of ${rules.approvals} approvals`);
    }
  }

  /** The release goes further only on the word of clusters that have soaked, and were alive and well a moment ago. */
  private requireWitnesses(before: Rollout, after: Rollout, move: Move, entering: Member[]) {
    const { members, clock, judge, karmada } = this.world;
    const ask = judge.ledger.asks.get(move.id)!;
    const placed = members
      .flatMap(({ name }) => ({ name, size: karmada.seen.sizes.get(name) ?? 0 }))
      .filter(({ size }) => size > 0);
    const underWay: Member[] = [];
    for (const member of members) {
      const [was, state] = [before.clusters[member.name], after.clusters[member.name]];
      const seen = placed.find(({ name }) => name === member.name);
      if (!was || !state || !seen || state.skipped !== undefined || state.stage.kind === "stable") continue;
      const finalizes = entering.length === 0;
      if (finalizes && !isAllNew(state.stage, seen, placed))
        throw new Violation("no false green", member, "was not through when the template was written");
      if (newPods(was.stage, seen, placed) === 0) continue;

      const isOfThisStep = was.move === move.id;
      const greenSince = this.greenSince.get(member);
      // One that was green only within this very plan has no record of it left.
      const hasSoaked =
        clock.now >=
        (greenSince ?? (entering.includes(member) ? clock.now : Infinity)) + this.soakOf(ask, isOfThisStep);
      if (!hasSoaked && (finalizes || !isOfThisStep)) throw new Violation("soak", member, "had not soaked");
      if (!hasSoaked) underWay.push(member);
      else this.requireVouching(member, entering.includes(member) ? before : after);
    }
    const moved = entering.filter(
      ({ name }) =>
        after.clusters[name].move === move.id &&
        newPods(
          move.to,
          placed.find((each) => each.name === name)!,
          placed,
        ) > 0,
    );
    this.requirePace(
      move,
      ask,
      [...underWay, ...moved],
      after,
      placed.map(({ name }) => name),
    );
  }

  private requireVouching(member: Member, rollout: Rollout) {
    const { clock, verdicts, rules, judge } = this.world;
    if (member.cutAt !== undefined && member.cutAt < clock.now - STALE_AFTER)
      throw new Violation("no false green", member, "vouched for the release while it was dead");
    const { verdict = "pass", since = 0 } = verdicts[member.name] ?? {};
    const isChecked = rules.checkInterval !== undefined && !judge.ledger.isRollback;
    if (isChecked && verdict !== "pass" && since < clock.now - STALE_AFTER)
      throw new Violation("verdict", member, `vouched for the release although its check says ${verdict}`);
    judge.truth.requireGreen(member, rollout);
  }

  private soakOf({ wait, unasked }: Ask, isOfThisStep: boolean) {
    const configured = this.world.rules.strategy?.minSuccessTime;
    if (this.world.judge.ledger.isRollback) return wait ?? 0;
    return unasked || isOfThisStep ? Math.max(wait ?? configured ?? DEFAULT_SOAK, configured ?? 0) : (configured ?? 0);
  }

  /** As docs/strategies.md has it. */
  private requirePace(move: Move, ask: Ask, moving: Member[], after: Rollout, placed: string[]) {
    const { strategy, groups } = this.world.rules;
    if (ask.together || moving.length === 0) return;
    const named = placed.filter((name) => move.kind === "finalize" || move.clusters.includes(name));
    const first = groups
      .filter(({ name }) => strategy?.mandatoryGroups.includes(name))
      .flatMap(({ clusters = [] }) => clusters);
    const isFirst = moving.map(({ name }) => first.includes(name));
    if (isFirst.includes(true) && isFirst.includes(false))
      throw new Violation("concurrency", undefined, "went past a mandatory group before that had soaked");
    if (isFirst.includes(true) || (strategy && strategy.type !== "Progressive")) return;

    const share = strategy?.maxConcurrency ?? "25%";
    const window = typeof share === "number" ? share : Math.ceil((Number.parseInt(share) * named.length) / 100);
    const isProven = named.some((name) => after.clusters[name] && !moving.some((member) => member.name === name));
    const inSmallFleet = move.kind === "canary" || move.kind === "wave" ? named.length : 1;
    const most = strategy ? window : named.length <= 3 ? inSmallFleet : isProven ? window : 1;
    if (moving.length > most)
      throw new Violation("concurrency", undefined, `has ${moving.length} clusters under way, where ${most} may be`);
  }

  /** A pause orders no further pod of any release. */
  private requireStillness(before: Rollout, after: Rollout) {
    for (const member of this.world.members) {
      const [was, state] = [before.clusters[member.name], after.clusters[member.name]];
      if (!state || state.stage.kind === "stable") continue;
      const updatesBase = (state.base?.release ?? 0) > 0 && !was?.base?.release;
      if (updatesBase || (state.copy?.replicas ?? 0) > (was?.copy?.replicas ?? 0))
        throw new Violation("pause", member, "was ordered more of the release while the rollout was paused");
    }
  }
}
