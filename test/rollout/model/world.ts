// The planner between a model of Karmada and its members, driven by lines of a script.
import type { BotObject, Rollout, Verdict } from "../../../src/rollout/model.js";
import type { Rules } from "../../../src/rollout/rules.js";
import { Bot } from "./bot.js";
import { Clock } from "./clock.js";
import { FOREIGN, type Spec } from "./deployment.js";
import { Judge } from "./judge.js";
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
  carries?: boolean;
  selfApproval?: boolean;
  /** Without one, every hop takes the same short time. */
  seed?: number;
}

export class World {
  readonly clock: Clock;
  readonly limits: Pick<Spec, "surge" | "unavailable">;
  readonly rules: Rules;
  readonly faults: Record<number, Fault | undefined>;
  readonly verdicts: Record<string, Verdict> = {};
  readonly judge = new Judge(this);
  readonly bot: Bot;
  readonly karmada: Karmada;
  readonly members: Member[];
  onLine?: (line: string) => void;

  constructor(readonly setup: Setup = {}) {
    const { sizes = [2, 2, 2], surge = 1, unavailable = 0 } = setup;
    this.clock = new Clock(setup.seed);
    this.limits = { surge, unavailable };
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
      const spec = this.karmada.baseSpec(member);
      if (spec) member.base.establish(spec);
      this.karmada.seen.sizes.set(member.name, member.size);
    }
  }

  get rollout(): Rollout {
    if (!this.bot.rollout) throw new Error("No rollout was started.");
    return this.bot.rollout;
  }

  /** No order and no status is on its way. */
  get isQuiet() {
    return this.clock.inFlight === 0 && this.bot.rollout?.heldSince === undefined;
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
      const { waiting, clusters = {} } = this.bot.rollout ?? {};
      if (waiting?.stuck) return true;
      if (waiting && ["pods", "soak", "cleanup"].includes(waiting.kind)) return false;
      return Object.values(clusters).every(
        (state) =>
          state.stage.kind !== "stable" ||
          (state.healthyAt ?? state.skipped ?? state.awaySince ?? state.alerted) !== undefined,
      );
    };
    if (!this.run(3 * HOUR, atRest)) throw new Error(`termination: still waiting. ${this.bot.rollout?.waiting?.text}`);
  }

  /** A command, or something that happens to the fleet. False when a command is refused. */
  act(line: string, by = "U1") {
    const [verb, subject, value] = line.split(" ");
    const { karmada, judge, bot } = this;
    const member = subject?.startsWith("member") ? this.member(subject) : undefined;
    const meddle = () => this.members.forEach((each) => (judge.newsOf(each).meddled = true));
    this.onLine?.(line);
    if (verb === "sleep") this.run(Number(subject) * 1000);
    else if (verb === "settle") this.settle();
    else if (verb === "scale") {
      line
        .split(" ")
        .slice(1)
        .forEach((size, index) => this.scale(this.members[index], Number(size)));
    } else if (verb === "drain") member?.drain();
    else if (verb === "cut" && member) this.cut(member);
    else if (verb === "reconnect" && member) this.reconnect(member);
    else if (verb === "checks") this.verdicts[subject] = value as Verdict;
    else if (verb === "crash") {
      const version = this.bot.rollout?.releases.length ?? 1;
      if (this.faults[version]) return false;
      this.faults[version] = { kind: "crash", only: member?.name };
      for (const each of member ? [member] : this.members) each.crash(version);
    } else if (verb === "mend") {
      for (const version of Object.keys(this.faults)) this.faults[Number(version)] = undefined;
      for (const each of this.members) for (const track of [each.base, each.copy]) each.start(track.pods, track);
    } else if (verb === "freeze" || verb === "unfreeze") {
      this.rules.freezes = verb === "freeze" ? [{ id: String(this.clock.now), reason: "a sale" }] : [];
      bot.wake();
    } else if (verb === "template") {
      if (!bot.rollout) return false;
      meddle();
      judge.templateIsOthers = true;
      if (subject !== "foreign") judge.name(this.members.map(({ name }) => name));
      karmada.setTemplate(subject === "foreign" ? FOREIGN : Number(subject));
    } else if (verb === "remove") {
      if (!karmada.objects[subject as BotObject]) return false;
      meddle();
      karmada.remove(subject as BotObject);
      karmada.watchObjects();
    } else return type(this, line, by);
    return true;
  }

  private scale(member: Member, size: number) {
    if (size === member.size) return;
    this.judge.scaled(member, size);
    member.size = size;
    member.base.render();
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
    for (const track of [member.base, member.copy]) track.apply();
    this.bot.wake();
  }

  /** Whatever went before, an abort must end it, and so must a finalize where the release is good. */
  finish(ending: "abort" | "finalize") {
    for (const member of this.members) this.reconnect(member);
    this.act("unfreeze");
    if (!this.bot.rollout) return;
    if (ending === "finalize") {
      this.run(40_000);
      if (this.isQuiet && this.rollout.waiting?.kind !== "pods") this.judge.rested();
      for (const line of ["resume", "finalize --wait 0", "settle", "approve", "settle"]) this.act(line);
    }
    this.act("abort");
    const isOver = () => this.rollout.phase === "closed" && this.clock.inFlight === 0;
    const isStuck = () => this.members.some((member) => member.faultOf(this.karmada.template.version));
    // A release that breaks after it became the template holds the ending until someone skips.
    if (!this.run(HOUR, () => isOver() || isStuck()) || isStuck()) {
      if (!isStuck()) throw new Error(`termination: ${this.rollout.phase}. ${this.rollout.waiting?.text}`);
      this.act("skip all --reason broken");
      if (!this.run(HOUR, isOver)) throw new Error(`termination: skipped, yet ${this.rollout.phase}.`);
    }
    this.judge.ended();
  }
}
