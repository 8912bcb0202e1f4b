// What a guard owes, judged by who wrote what to Karmada and how each rollout ended, never by the guard's own record.
// No write approves anything in the ledger, so the judge's rule "confined" holds pods to what was started or approved.
import type { Rollout } from "../../../src/planner/model/rollout.js";
import { versionIn } from "../model/guard.js";
import type { World } from "../model/world.js";
import { Violation } from "./allowances.js";

export class Custody {
  /** Versions that were aborted, replaced or rolled back, and not approved since. */
  readonly rejected = new Set<number>();
  /** The open rollout's releases that were taken from Karmada. */
  private readonly held = new Set<number>();
  /** What Karmada had when a typed release was asked for. */
  private readonly passedOver = new Set<number>();
  /** Nobody has changed the template since the bot wrote it. */
  private isBotsWord = false;
  /** The approved version came from Slack, not from a write to Karmada. */
  private isApprovedTyped = false;
  private finalizesRollback = false;
  /** The version that the last approval made obsolete. A rollback leaves a bad write to its writer. */
  private obsolete?: number;
  private isWithdrawn = false;

  constructor(private readonly world: World) {}

  begin() {
    this.held.clear();
    this.isWithdrawn = false;
  }

  /** `inKarmada` is the template that the asker saw. */
  asked(version: number, inKarmada?: number) {
    const { reached } = this.world.judge;
    this.held.delete(version);
    if (inKarmada === undefined) return;
    if (version === inKarmada) this.held.add(version);
    else this.passedOver.add(inKarmada);
    reached.add(version === inKarmada ? "held release" : "typed release");
    if (this.rejected.has(version)) reached.add("rejected revision started again");
  }

  othersWrote(version: number) {
    const { bot, karmada, judge } = this.world;

    this.isBotsWord &&= version === karmada.template.version;
    if (this.rejected.has(version) && version !== karmada.template.version)
      judge.reached.add("rejected revision written again");
    const phase = bot.rollout?.status.phase ?? "closed";
    if (phase !== "closed") judge.reached.add(phase === "open" ? "write in mid-rollout" : "write as a rollout ends");
  }

  /** A rollback that is asked for from now on comes after this approval. */
  finalized() {
    this.finalizesRollback = this.world.judge.ledger.isRollback;
  }

  /** Before the ledger hears of it. */
  approved(version: number) {
    const { approved: before } = this.world.judge.ledger;
    this.obsolete = !this.finalizesRollback || this.isApprovedTyped ? before : undefined;
    this.isApprovedTyped = !this.held.has(version);
    if (this.finalizesRollback) this.rejected.add(before);
    this.rejected.delete(version);
  }

  guardWritten() {
    const { karmada, judge } = this.world;
    if (karmada.baseline.version !== judge.ledger.approved)
      throw new Violation("the guard holds", undefined, `lets version ${karmada.baseline.version} through unapproved`);
    this.requireRecorded("forgets");
  }

  /** The bot's write of the template is about to land. */
  writesBack(version: number) {
    const { karmada, judge, setup } = this.world;
    const lost = karmada.template.version;
    if (version !== judge.ledger.approved) throw new Violation("as asked", undefined, "wrote an unapproved template");
    if (setup.gitops) throw new Violation("others' writes stand", undefined, "wrote a template that Git owns");
    if (!this.isBotsWord && lost !== this.obsolete)
      throw new Violation("others' writes stand", undefined, `wrote over version ${lost}, which someone else wrote`);
    this.isBotsWord = true;
    judge.reached.add("written back");
  }

  planned(before: Rollout, after: Rollout) {
    const { world } = this;
    const { ledger, reached } = world.judge;
    const { outcome, releases, rollbackOf } = after.spec;
    if (!before.spec.outcome && outcome?.reason?.code === "Withdrawn") {
      const live = world.karmada.template.version;
      const latest = versionIn(
        (before.spec.queue.find(({ release }) => release)?.release ?? releases.at(-1)!).fingerprint,
      );
      if (!this.held.has(latest) || live === latest || (live !== ledger.approved && !this.passedOver.has(live)))
        throw new Violation("as asked", undefined, "was withdrawn, although nobody reverted its release");
      this.isWithdrawn = true;
      reached.add("withdrawn");
    }
    if (before.status.phase === "closed" || after.status.phase !== "closed") return;

    const current = world.versionOf(after);
    const isTurnedDown = outcome?.kind === "aborted" && !rollbackOf && !this.isWithdrawn;
    for (const version of releases.map(({ fingerprint }) => versionIn(fingerprint)))
      if (version !== ledger.approved && (isTurnedDown || version !== current)) this.rejected.add(version);
    this.requireRecorded("closed before it recorded");
    if (isTurnedDown) reached.add("rejected");
    if (outcome?.kind === "finalized" && world.karmada.template.version !== current)
      reached.add("in force without the template");
  }

  /** Nothing is in flight. */
  caughtUp() {
    const { karmada, bot, judge } = this.world;
    const { template, baseline } = karmada;

    const isApproved = template.version === judge.ledger.approved;
    // `kubectl rollout status` compares these two, and no generation lies below the first.
    if (template.generation > 1 && isApproved !== baseline.generation >= template.generation)
      throw new Violation(
        "the pipeline can wait",
        undefined,
        `reports generation ${baseline.generation} of ${template.generation}, which is ${isApproved ? "" : "not "}approved`,
      );
    const { rollout } = bot;
    if (rollout?.status.phase !== "open" || rollout.spec.queue.some(({ release }) => release)) return;
    if (isApproved && !judge.ledger.isRollback && this.held.has(this.world.versionOf(rollout)))
      throw new Violation("a revert withdraws", undefined, "goes on with a release that was reverted");
  }

  private requireRecorded(what: string) {
    for (const version of this.rejected)
      if (!this.world.karmada.guard?.rejected.includes(`v${version}`))
        throw new Violation("rejected stays rejected", undefined, `${what} that version ${version} was turned down`);
  }
}
