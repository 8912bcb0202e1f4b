// Holds the planner to the guarantees of docs/strategies.md, by the model's pods and by what people said.

import { Requests } from "./requests.js";
import type { Plan, Write } from "../../../src/planner/context.js";
import type { Fleet } from "../../../src/planner/model/fleet.js";
import { type Rollout, sequenceOf } from "../../../src/planner/model/rollout.js";
import { clusterState, clusterStates } from "../model/clusters.js";
import type { Pod } from "../model/deployment.js";
import type { Member, Track } from "../model/member.js";
import type { World } from "../model/world.js";
import { type Allowance, Violation } from "./allowances.js";
import { requireCountLeftAlone } from "./autoscaler.js";
import { Capacity } from "./capacity.js";
import { Gates } from "./gates.js";
import { Custody } from "./guard.js";
import { Path } from "./path.js";
import { Ledger } from "./ledger.js";
import { Newsroom } from "./news.js";
import { Truth } from "./truth.js";

/** These outlive the rollout, and carry no sequence of its. */
const isLasting = (object: Write["object"]) => object === "template" || object === "guard";

export class Judge {
  readonly ledger = new Ledger();
  private readonly news = new Newsroom();
  readonly capacity: Capacity;
  readonly truth: Truth;
  readonly requests: Requests;
  readonly path: Path;
  /** Under a guard. */
  readonly custody?: Custody;
  private readonly gates: Gates;
  /** Clusters whose pods finalize must leave as they are. */
  private readonly promoted = new Set<Member>();
  private readonly recorded = new Set<string>();
  /** What the story has got to, so that a feature which no story reaches is noticed. */
  readonly reached = new Set<string>();
  readonly podStarts: Record<string, number> = {};

  constructor(private readonly world: World) {
    this.capacity = new Capacity(world, this.news);
    this.truth = new Truth(world, this.news);
    this.requests = new Requests(world, this.news);
    this.gates = new Gates(world);
    this.path = new Path(world);
    if (world.setup.guarded) this.custody = new Custody(world);
  }

  allows(allowance: Allowance) {
    return this.world.setup.allow?.includes(allowance) ?? false;
  }

  isLeftAlone({ name }: Member) {
    return this.allows("skippedCluster") && this.world.bot.rollout?.spec.clusters[name]?.skipped !== undefined;
  }

  begin() {
    for (const each of [this.ledger, this.path, this.custody]) each?.begin();
    for (const each of [this.promoted, this.recorded, this.gates.greenSince]) each.clear();
  }

  lost(member: Member, pods: number) {
    if (this.allows("lostPods")) this.capacity.lost(member, pods);
  }

  scaled(member: Member, size: number) {
    if (!this.allows("scaling")) return;
    this.capacity.scaled(member, size);
    if (size === 0) this.truth.departed.add(member);
  }

  /** It takes the count back at once, on top of the pods that a wave had moved. */
  autoscalerCame() {
    if (this.allows("lateAutoscaler")) for (const member of this.world.members) this.capacity.countReturned(member);
  }

  objectRemoved() {
    if (this.allows("removedObject")) for (const member of this.world.members) this.news.of(member).meddled = true;
  }

  /** Someone else has changed the template, or their overrides in these clusters. */
  othersWrote(members: Member[], version?: number) {
    if (version !== undefined) this.ledger.approve(version);
    for (const member of members) {
      this.promoted.delete(member);
      if (!this.allows("othersRoll")) continue;
      this.news.of(member).meddled = true;
      this.capacity.othersRoll.add(member);
    }
  }

  /** Finalize has passed every gate. */
  finalized(rollout: Rollout) {
    this.custody?.finalized();
    if (rollout.status.phase !== "committing") return;
    for (const member of this.world.members)
      if (
        rollout.spec.clusters[member.name]?.target.kind === "promoted" &&
        rollout.spec.clusters[member.name].skipped === undefined
      )
        this.promoted.add(member);
    this.mayCommit = this.world.versionOf(rollout);
  }
  private mayCommit?: number;

  /** The bot's write of the template has landed, or under a guard its approval. */
  committed(version: number) {
    if (version !== this.mayCommit) throw new Violation("as asked", undefined, "wrote a template that passed no gate");
    this.mayCommit = undefined;
    this.custody?.approved(version);
    this.ledger.previous = this.ledger.isRollback ? undefined : this.ledger.approved;
    this.ledger.approve(version);
    // The template is how a skipped cluster gets the release.
    for (const member of this.world.members.filter((each) => this.isLeftAlone(each))) {
      this.news.of(member).meddled = true;
      this.capacity.othersRoll.add(member);
    }
  }

  /** Nothing is in flight. */
  caughtUp() {
    const { bot, members } = this.world;
    if (bot.rollout && bot.rollout.status.phase !== "closed" && !bot.rollout.status.recovered)
      this.truth.requireShown(bot.rollout);
    this.custody?.caughtUp();
    this.news.caughtUp();
    this.capacity.caughtUp();
    for (const version of this.ledger.outgoing)
      if (
        !members.some(
          ({ pods, stable }) =>
            stable.deployment?.spec.version === version || pods.some((pod) => pod.version === version),
        )
      )
        this.ledger.outgoing.delete(version);
  }

  podsChanged(member: Member, track: Track, started: Pod[], stopped: Pod[]) {
    const { bot, setup, karmada } = this.world;
    const { approved, outgoing, named, releases } = this.ledger;
    const news = this.news.get(member);
    for (const { version } of started) {
      if (version === approved || outgoing.has(version)) continue;
      const { rollout } = bot;
      // A canary workload in mid-roll is emptied by way of the old version, though someone has written another since.
      const isEmptied = track === member.canary && rollout && version === this.world.versionOf(rollout, 0);
      if (
        isEmptied &&
        this.capacity.othersRoll.has(member) &&
        rollout.spec.clusters[member.name]?.target.kind === "stable"
      )
        continue;
      if (!named.has(member.name) || !releases.has(version))
        throw new Violation("confined", member, `runs version ${version} unasked`);
      if (
        setup.newDependencies &&
        !karmada.kept.has(version) &&
        !member.canary.deployment &&
        !news &&
        !bot.rollout?.spec.outcome &&
        !this.isLeftAlone(member)
      )
        throw new Violation("dependencies", member, "starts the release without what it needs");
    }
    if (track === member.stable && this.promoted.has(member) && !news && !bot.rollout?.spec.rollbackAsked) {
      const version = this.mayCommit ?? karmada.baseline.version;
      if (stopped.some((pod) => pod.version === version) || started.some((pod) => pod.version !== version))
        throw new Violation("finalize restarts nothing", member, "replaced a promoted pod");
    }
    this.truth.saw(track, [...track.pods, ...stopped]);
    this.podStarts[member.name] = (this.podStarts[member.name] ?? 0) + started.length;
    this.requests.podsChanged(member, track, started, stopped);
    this.capacity.podsChanged(member, track, started, stopped);
  }

  planned(before: Rollout, { rollout: after, writes, events }: Plan, fleet: Fleet) {
    const { members, clock } = this.world;
    const { greenSince } = this.gates;
    if (
      after.spec.releases.length > before.spec.releases.length ||
      (before.status.phase === "committing" && after.status.phase === "open")
    )
      this.promoted.clear();
    for (const member of members) {
      const [was, state] = [clusterState(before, member.name), clusterState(after, member.name)];
      if (!state || state.skipped !== undefined || before.status.phase === "closed") continue;
      // Once a later version has followed, no status tells whether one that was sent got any pod.
      for (const track of this.allows("threeVersions") ? (["stable", "canary"] as const) : []) {
        const version = state[track] && this.world.versionOf(after, state[track].revision);
        if (version !== undefined) this.truth.saw(member[track], [{ version, variant: member.variant }]);
      }
      if ((state.failure && !was?.failure) || (state.alerted && !was?.alerted))
        this.truth.requireGuilt(member, before, after);
      const isGreen = state.healthyAt !== undefined && state.reachedAt !== undefined;
      if (isGreen && (state.reachedAt !== was?.reachedAt || was.healthyAt === undefined))
        this.truth.requireGreen(member, after);
      if (state.healthyAt !== undefined && was?.healthyAt === undefined) greenSince.set(member, clock.now);
    }
    for (const member of members)
      if (
        clusterState(before, member.name)?.healthyAt === undefined &&
        clusterState(after, member.name)?.healthyAt === undefined
      )
        greenSince.delete(member);
    this.gates.planned(before, after);
    requireCountLeftAlone(this.world, after, fleet);
    this.custody?.planned(before, after);
    if (before.status.phase !== "closed" && after.status.phase === "closed") this.truth.requireClean(after);

    this.requireCurrent({ rollout: after, writes }, fleet);
    const unrecorded = writes.filter(({ action, object }) => {
      const write = `${action} ${object} ${isLasting(object) ? after.spec.releases.length : sequenceOf(after, object)}`;
      return !this.recorded.has(write) && this.recorded.add(write);
    });
    if (events.filter(({ kind }) => kind === "write").length < unrecorded.length)
      throw new Violation("no change without a record", undefined, `makes a write that is not in the audit log`);
    if (events.length > 0 || after.status.waiting?.code !== before.status.waiting?.code) this.note(before, after);
  }

  /** A worker that wakes late plans from an earlier record. */
  requireCurrent({ rollout, writes }: Pick<Plan, "rollout" | "writes">, { objects }: Fleet) {
    for (const { object } of writes)
      if (!isLasting(object) && (objects[object] ?? 0) > sequenceOf(rollout, object))
        throw new Violation("only once", undefined, `writes an earlier revision over the ${object}`);
  }

  rested() {
    this.capacity.rested();
  }

  ended() {
    this.truth.ended();
    for (const member of this.world.members) this.requests.ended(member);
  }

  private note(before: Rollout, after: Rollout) {
    const { id } = after;
    const { outcome, rollbackOf, paused, releases } = after.spec;
    const { waiting, phase } = after.status;
    const states = clusterStates(after);
    const features = {
      [`waits for ${waiting?.kind}`]: waiting,
      "group approval": waiting?.gate?.includes("/"),
      [`${rollbackOf ? "rollback " : ""}${outcome?.kind}`]: phase === "closed",
      "turned into a rollback": rollbackOf && !before.spec.rollbackOf,
      "paused by a person": paused?.by,
      "paused by the bot": paused && !paused.by,
      replaced: releases.length > 1 && !rollbackOf,
      "second rollout": id !== "r1" && !rollbackOf,
      "failed check": states.some(({ failure }) => failure?.reason.code.startsWith("Check")),
      "failed pods": states.some(({ failure }) => failure && !failure.reason.code.startsWith("Check")),
      "unreachable cluster": states.some(({ unreachableSince }) => unreachableSince),
      "skipped cluster": states.some(({ skipped }) => skipped),
      partition: states.some(({ stable }) => stable?.partition),
      "wave on top": states.some(
        ({ target, canary }) => target.kind === "wave" && canary?.extra && canary.replicas > 0,
      ),
      "wave resized": Object.keys(before.spec.clusters).some((name) => {
        const [was, state] = [clusterState(before, name), clusterState(after, name)];
        const isSameWave = was.target.kind === "wave" && was.step === state?.step;
        return isSameWave && was.canary?.extra && ![0, was.canary.replicas].includes(state.canary?.replicas ?? 0);
      }),
      "requests divided": states.some(({ traffic }) => traffic?.followed.weight),
      "requests by a header": states.some(({ traffic }) => traffic?.followed.header),
      "requests taken back": states.some(({ target, traffic }) => target.kind === "stable" && traffic?.route),
      "requests handed over": outcome?.kind === "finalized" && states.some(({ traffic }) => traffic?.route),
      "count given back": this.world.autoscaler && clusterStates(before).some(({ stable }) => stable?.pinned),
      "user overrides": states.some(({ stable, canary }) => (stable ?? canary)?.overrides.match(/[1-9]/)),
      "more than three clusters": states.length > 3,
      "more than ten healthy clusters": states.filter(({ healthyAt }) => healthyAt).length > 10,
    };
    for (const [feature, isReached] of Object.entries(features)) if (isReached) this.reached.add(feature);
  }
}
