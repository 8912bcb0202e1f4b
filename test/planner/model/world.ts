// The planner between a model of Karmada and its members, driven by lines of a script.
import { clusterStates } from "./clusters.js";
import type { CheckResult } from "../../../src/planner/model/cluster-status.js";
import type { Rollout } from "../../../src/planner/model/rollout.js";
import type { Rules } from "../../../src/planner/model/rules.js";
import type { BotObject } from "../../../src/planner/model/status.js";
import { type Allowance, Violation } from "../judge/allowances.js";
import { Judge } from "../judge/index.js";
import { Bot } from "./bot.js";
import { Clock } from "./clock.js";
import { FOREIGN, type Spec } from "./deployment.js";
import { Karmada } from "./karmada.js";
import { type Fault, Member } from "./member.js";
import { type } from "./people.js";

export const HOUR = 3_600_000;
const NOT_READY_AFTER = 60_000;
const STEPS_PER_CLUSTER = 20_000;

export interface Setup {
  /** Pods in member1, member2 and so on. 0 is a cluster that may join. */
  sizes?: number[];
  surge?: number | string;
  unavailable?: number | string;
  rules?: Partial<Rules>;
  /** By version: the first release is 1. */
  faults?: Record<number, Fault>;
  proxy?: boolean;
  gitops?: boolean;
  guarded?: boolean;
  /** The app has a route. */
  routed?: boolean;
  /** The app's `steps`. No two of them name the same clusters with the same verb. */
  steps?: string[];
  newDependencies?: boolean;
  selfApproval?: boolean;
  /** The workload splits by a partition, one pod at a time. */
  partitioned?: boolean;
  /** What owns the count: a FederatedHPA through the scheduler, or an HPA in each member, with `retain-replicas`. */
  autoscaler?: "federated" | "member";
  /** In this cluster an override of the user's that the bot does not know of keeps the base on the template. */
  masked?: string;
  /** What the judge is not to hold against the bot. */
  allow?: Allowance[];
  /** Without one, every hop takes the same short time. */
  seed?: number;
}

export class World {
  readonly clock: Clock;
  readonly limits: Pick<Spec, "surge" | "unavailable">;
  readonly rules: Rules;
  readonly faults: Record<number, Fault | undefined>;
  readonly verdicts: Record<string, { verdict: CheckResult["verdict"]; since: number } | undefined> = {};
  /** The latest that a release has had. */
  versions = 0;
  routeEdits = 0;
  readonly judge: Judge;
  readonly bot: Bot;
  readonly karmada: Karmada;
  readonly members: Member[];
  /** `autoscale` brings a FederatedHPA to an app that had none. */
  autoscaler: Setup["autoscaler"];
  onLine?: (line: string) => void;

  constructor(readonly setup: Setup = {}) {
    const { sizes = [2, 2, 2], surge = 1, unavailable = 0 } = setup;
    this.autoscaler = setup.autoscaler;
    this.judge = new Judge(this);
    this.clock = new Clock(setup.seed);
    this.limits = setup.partitioned ? { surge: 0, unavailable: 1 } : { surge, unavailable };
    this.rules = {
      groups: [],
      approvals: 1,
      approvalExpiry: 24 * HOUR,
      onFailure: "rollback",
      freezes: [],
      ...setup.rules,
    };
    this.faults = { ...setup.faults };
    this.bot = new Bot(this);
    this.karmada = new Karmada(this);
    this.members = sizes.map((size, index) => new Member(this, `member${index + 1}`, size));
    for (const member of this.members) {
      const spec = this.karmada.stableSpec(member);
      if (spec) member.stable.establish(spec);
      this.karmada.seen.sizes.set(member.name, member.size);
    }
  }

  get rollout(): Rollout {
    if (!this.bot.rollout) throw new Error("No rollout was started.");
    return this.bot.rollout;
  }

  /** No order and no status is on its way. */
  get isQuiet() {
    return this.clock.inFlight === 0 && this.bot.rollout?.status.batchingSince === undefined;
  }

  /** No pod is about to change either. */
  get isAtRest() {
    const isThere = ({ pods, size }: Member) =>
      pods.length === size && pods.every(({ version }) => version === this.karmada.baseline.version);
    return !this.bot.rollout || (this.isQuiet && this.members.every(isThere));
  }

  get askingApproves() {
    return this.setup.selfApproval ?? true;
  }

  /** Of a rollout's release by its number, 0 being the template that it changes. Default: the current one. */
  versionOf({ spec }: Rollout, release = spec.releases.length) {
    return Number((spec.releases[release - 1] ?? spec.releases.at(-1)!.approved).fingerprint.slice(1));
  }

  member(name: string) {
    return this.members[Number(name.slice("member".length)) - 1];
  }

  /** Each line, and then on until the rollout waits for a person. A line that ends in `&` is not waited for. */
  play(...lines: string[]) {
    for (const line of lines) {
      const text = line.replace(/ &$/, "");
      if (!this.act(text)) throw new Error(`\`${text}\` was refused.`);
      if (text === line && !text.startsWith("sleep")) this.settle();
    }
    return this;
  }

  /** Runs until `done`, or for `duration`. */
  run(duration: number, done?: () => boolean) {
    const { clock } = this;
    const end = clock.now + duration;
    if (done?.()) return true;
    while (clock.step(end)) {
      if (this.isQuiet) this.judge.caughtUp();
      if (clock.steps > STEPS_PER_CLUSTER * this.members.length) throw new Error("termination: over the cap on steps");
      if (done?.()) return true;
    }
    clock.now = end;
    return false;
  }

  settle() {
    const atRest = () => {
      if (!this.isQuiet) return false;
      if (!this.bot.rollout) return true;
      const { waiting } = this.rollout.status;
      if (waiting?.stuck) return true;
      if (waiting && ["pods", "soak", "cleanup"].includes(waiting.kind)) return false;
      return clusterStates(this.rollout).every(
        (state) =>
          state.target.kind !== "stable" ||
          (state.healthyAt ?? state.skipped ?? state.unreachableSince ?? state.alerted) !== undefined,
      );
    };
    if (!this.run(3 * HOUR, atRest))
      throw new Error(`termination: still waiting. ${this.bot.rollout?.status.waiting?.text}`);
  }

  /** A command, or something that happens to the fleet. False when a command is refused. */
  act(line: string, by = "U1") {
    const [verb, subject, value] = line.split(" ");
    const { karmada, judge, bot } = this;
    const member = subject?.startsWith("member") ? this.member(subject) : undefined;

    this.onLine?.(line);
    if (verb === "sleep") this.run(Number(subject) * 1000);
    else if (verb === "settle") this.settle();
    else if (verb === "until") this.run(120_000, () => this.rollout.status.phase === subject);
    else if (verb === "scale") {
      line
        .split(" ")
        .slice(1)
        .forEach((size, index) => this.scale(this.members[index], Number(size)));
    } else if (verb === "drain") member?.drain();
    else if (verb === "cut" && member) this.cut(member);
    else if (verb === "reconnect" && member) this.reconnect(member);
    else if (verb === "checks")
      this.verdicts[subject] = { verdict: value as CheckResult["verdict"], since: this.clock.now };
    else if (verb === "autoscale") {
      if (this.autoscaler) return false;
      this.autoscaler = "federated";
      judge.autoscalerCame();
      bot.wake();
    } else if (verb === "reroute") {
      this.routeEdits++;
      bot.wake();
    } else if (verb === "late") return bot.wakeLate();
    else if (verb === "override" && member) {
      judge.othersWrote([member]);
      member.variant++;
      member.stable.render();
      karmada.watchOverrides();
    } else if (verb === "crash") {
      const version = bot.rollout ? this.versionOf(bot.rollout) : 1;
      // The first version is what a way back has to be able to count on.
      if (this.faults[version] || version === 0) return false;
      this.faults[version] = { kind: "crash", only: member?.name };
      for (const each of member ? [member] : this.members) each.crash(version);
    } else if (verb === "mend") {
      for (const version of Object.keys(this.faults)) this.faults[Number(version)] = undefined;
      for (const each of this.members) for (const track of [each.stable, each.canary]) each.start(track.pods, track);
    } else if (verb === "freeze" || verb === "unfreeze") {
      const { rules } = this;
      rules.freezes =
        verb === "freeze"
          ? [...rules.freezes, { id: String(this.clock.steps + rules.freezes.length), reason: "a sale" }]
          : [];
      bot.wake();
    } else if (verb === "template") {
      if (!bot.rollout) return false;
      const version =
        subject === "foreign" ? FOREIGN : subject === "release" ? this.versionOf(bot.rollout) : Number(subject);
      judge.othersWrote(this.members, version);
      judge.ledger.previous = undefined;
      karmada.setTemplate(version);
    } else if (verb === "push") return this.push(subject);
    else if (verb === "remove") {
      if (!karmada.objects[subject as BotObject]) return false;
      judge.objectRemoved();
      karmada.remove(subject as BotObject);
      karmada.watchObjects();
    } else return type(this, line, by);
    return true;
  }

  /** Someone writes the template of a guarded app. */
  private push(which: string) {
    const { judge, bot, clock, karmada } = this;
    const rejected = [...judge.custody!.rejected];
    const versions: Record<string, () => number | undefined> = {
      new: () => ++this.versions,
      approved: () => judge.ledger.approved,
      release: () => bot.rollout && this.versionOf(bot.rollout),
      rejected: () => rejected[clock.below(rejected.length)],
      earlier: () => clock.below(this.versions + 1),
      same: () => karmada.template.version,
    };
    const version = which in versions ? versions[which]() : Number(which);
    if (version === undefined) return false;
    judge.custody!.othersWrote(version);
    karmada.setTemplate(version);
    return true;
  }

  private scale(member: Member, size: number) {
    if (size === member.size) return;
    this.judge.scaled(member, size);
    const isPlacement = this.autoscaler !== "member" || member.size === 0 || size === 0;
    member.size = size;
    if (this.autoscaler === "member") member.stable.apply();
    if (!isPlacement) return;
    member.stable.render();
    this.karmada.watchSizes();
  }

  private cut(member: Member) {
    const cutAt = (member.cutAt ??= this.clock.now);
    this.clock.at(cutAt + NOT_READY_AFTER, () => {
      if (member.cutAt !== cutAt) return;
      member.ready = false;
      this.bot.wake();
    });
  }

  reconnect(member: Member) {
    if (member.cutAt === undefined) return;
    Object.assign(member, { cutAt: undefined, ready: true });
    for (const track of [member.stable, member.canary]) track.apply();
    member.network?.render();
    this.bot.wake();
  }

  /** Whatever went before, an abort must end it, a finalize must ship a good release, and a rollback take that back. */
  finish(ending: "abort" | "finalize" | "rollback") {
    for (const member of this.members) this.reconnect(member);
    this.act("unfreeze");
    if (!this.bot.rollout) return;
    if (ending !== "abort") this.finalize();
    const good = this.judge.ledger.previous;
    const needsGit = !this.setup.guarded && this.setup.gitops;
    if (ending === "rollback" && this.rollout.status.phase === "closed" && good !== undefined && !needsGit) {
      this.run(HOUR, () => this.isAtRest);
      this.act("crash");
      this.run(HOUR, () => this.isAtRest);
      if (this.act("rollback") && this.members.every((member) => !member.faultOf(good))) {
        this.run(HOUR, () => this.rollout.status.phase === "closed" && this.isQuiet);
        if (this.karmada.baseline.version !== good)
          throw new Violation("a way back", undefined, `is not back. ${this.rollout.status.waiting?.text}`);
      }
    }
    const isOver = () => this.rollout.status.phase === "closed" && this.clock.inFlight === 0;
    const isStuck = () => this.members.some((member) => member.faultOf(this.karmada.baseline.version));
    // A rollout may turn into a rollback first.
    for (let tries = 0; tries < 2 && !isOver(); tries++) {
      this.act("abort");
      this.run(
        HOUR,
        () => isOver() || (isStuck() && this.rollout.spec.outcome !== undefined && !this.rollout.spec.rollbackAsked),
      );
    }
    // A release that breaks after it became the template holds the ending until someone skips.
    if (!isOver()) {
      if (!isStuck())
        throw new Violation(
          "a way back",
          undefined,
          `stays ${this.rollout.status.phase}. ${this.rollout.status.waiting?.text}`,
        );
      this.act("skip all --reason broken");
      if (!this.run(HOUR, isOver))
        throw new Violation("a way back", undefined, `was skipped, yet stays ${this.rollout.status.phase}.`);
    }
    this.judge.ended();
  }

  /** Does what the card asks until the rollout has ended. Nothing may stop a release that has no fault. */
  private finalize() {
    this.run(40_000);
    if (this.isQuiet && this.rollout.status.waiting?.kind !== "pods") this.judge.rested();
    // A check that was inconclusive says so until its next run.
    if (this.rollout.status.waiting?.stuck) this.run(this.rules.checkInterval ?? 0);
    for (const line of ["retry", "resume", "finalize --wait 0"]) this.act(line);
    for (let round = 0; round < 100 && this.rollout.status.phase !== "closed"; round++) {
      this.settle();
      const kind = this.rollout.status.waiting?.kind;
      if (kind !== "approval") break;
      this.act("approve", round % 2 === 0 ? "U2" : "U3");
    }
    const { outcome, paused } = this.rollout.spec;
    const { phase, awaitsGit } = this.rollout.status;
    const isFaulty =
      [this.versionOf(this.rollout), this.karmada.baseline.version].some((version) => this.faults[version]) ||
      Object.values(this.verdicts).some((each) => each?.verdict !== "pass") ||
      this.setup.masked;
    const isAbandoned =
      outcome?.kind === "aborted" || paused?.drift || clusterStates(this.rollout).some(({ skipped }) => skipped);
    if (phase !== "closed" && !awaitsGit && !isFaulty && !isAbandoned)
      throw new Violation(
        "finalize works",
        undefined,
        `is held with a good release. ${this.rollout.status.waiting?.text}`,
      );
  }
}
