// Guarantee 2, judged by the model's pods at every step.
import { limitsAt, type Pod, readyOf } from "../model/deployment.js";
import type { Member, Track } from "../model/member.js";
import type { World } from "../model/world.js";
import { Violation } from "./allowances.js";
import type { Newsroom } from "./news.js";

export class Capacity {
  private readonly canaries = new WeakSet<Pod>();
  /** The ready pods that someone else left a cluster with, until it is above its floor again. */
  private readonly breaches = new Map<Member, number>();
  /** The most pods that someone else took a cluster to, until it is at rest below its ceiling again. */
  private readonly peaks = new Map<Member, number>();
  /** An autoscaler has come, so the pods that a wave had moved stand on top. */
  private readonly moved = new Set<Member>();
  /** The base is rolling to a template, or to overrides, that someone else wrote. */
  readonly othersRoll = new Set<Member>();
  /** The extremes that each cluster went through. */
  readonly fewestReady: Record<string, number> = {};
  readonly mostPods: Record<string, number> = {};

  constructor(
    private readonly world: World,
    private readonly news: Newsroom,
  ) {}

  lost(member: Member, pods: number) {
    const { deployment, pods: onTop } = member.canary;
    if (this.moved.has(member) && deployment?.spec.canary) for (const pod of onTop) this.canaries.add(pod);
    this.news.of(member).lostPods += pods;
    this.breaches.set(member, Math.min(this.breaches.get(member) ?? Infinity, readyOf(member.pods)));
  }

  scaled(member: Member, size: number) {
    this.news.of(member).sizes.push(size);
    this.peaks.set(member, Math.max(this.peaks.get(member) ?? 0, this.countOf(member)));
    this.lost(member, 0);
  }

  countReturned(member: Member) {
    this.news.of(member);
    this.moved.add(member);
  }

  caughtUp() {
    for (const member of this.moved) if (!this.news.has(member) && !member.canary.deployment) this.moved.delete(member);
    for (const member of this.breaches.keys())
      if (!this.news.has(member) && readyOf(member.pods) >= this.boundsOf([member.size]).minAvailable)
        this.breaches.delete(member);
    for (const member of this.peaks.keys()) {
      const isAtRest = !this.news.has(member) && readyOf(member.pods) === member.pods.length;
      if (isAtRest && this.countOf(member) <= this.boundsOf([member.size]).maxReplicas) this.peaks.delete(member);
    }
  }

  podsChanged(member: Member, track: Track, started: Pod[], stopped: Pod[]) {
    const { bot, judge } = this.world;
    const { name, pods } = member;
    const news = this.news.get(member);
    const isCanary = track.deployment?.spec.canary === true;
    if (isCanary) for (const pod of started) this.canaries.add(pod);
    const counted = this.countOf(member);
    const ready = readyOf(pods);
    this.fewestReady[name] = Math.min(this.fewestReady[name] ?? Infinity, ready);
    this.mostPods[name] = Math.max(this.mostPods[name] ?? 0, counted);

    const sizes = news?.sizes ?? [member.size];
    if (news?.meddled) this.lost(member, 0);
    const peak = this.peaks.get(member) ?? 0;
    if (news?.meddled || sizes.length > 1) this.peaks.set(member, Math.max(peak, counted));
    const relieved = track.deployment && !isCanary ? stopped.filter((pod) => this.canaries.has(pod)).length : 0;
    if (relieved > 0 && judge.allows("canaryTakenOver")) this.peaks.set(member, Math.max(peak, counted + relieved));
    if (news?.meddled || sizes.includes(0) || (judge.isLeftAlone(member) && bot.rollout?.status.phase !== "open"))
      return;
    const { minAvailable, maxReplicas } = this.boundsOf(sizes);
    const theirs = this.roomOfOthers(member, track === member.stable ? stopped : [], Math.max(...sizes));
    // Scaled in mid-roll, Kubernetes cuts old and new pods in proportion, ready or not.
    const { scaledInProportion, spec } = track.deployment ?? {};
    if (scaledInProportion && sizes.length > 1 && !spec?.pinned) this.lost(member, 0);

    // A breach counts only against the step that makes it or widens it.
    const breach = this.breaches.get(member);
    const tookReady = stopped.some((pod) => pod.ready && !this.canaries.has(pod));
    if (
      tookReady &&
      ready + (news?.lostPods ?? 0) + theirs.unavailable < Math.min(minAvailable, breach ?? minAvailable)
    )
      throw new Violation("capacity floor", member, `is down to ${ready} ready pods, below ${minAvailable}`);
    if (breach !== undefined) this.breaches.set(member, Math.min(breach, ready));
    if (!isCanary && started.length > stopped.length && counted > Math.max(maxReplicas + theirs.surge, peak))
      throw new Violation("capacity ceiling", member, `is up to ${counted} pods, above ${maxReplicas}`);
  }

  /** Given time, a cluster whose pods all work gets back above its floor, whatever the rollout waits for. */
  rested() {
    for (const member of this.world.members) {
      const ready = readyOf(member.pods);
      const isSound = member.pods.every((pod) => !member.faultOf(pod.version));
      if (isSound && ready < this.boundsOf([member.size]).minAvailable)
        throw new Violation("capacity returns", member, `stays at ${ready} of ${member.size} pods ready`);
    }
  }

  private countOf(member: Member) {
    const { pods } = this.moved.has(member) ? member.stable : member;
    return pods.filter((pod) => !this.canaries.has(pod)).length;
  }

  private roomOfOthers(member: Member, stopped: Pod[], size: number) {
    const { stable } = member;
    const spec = stable.deployment?.spec;
    const isBehind = (pod: Pod) => pod.version !== spec?.version || pod.variant !== spec.variant;
    const rolls = spec?.version === this.world.karmada.baseline.version && [...stable.pods, ...stopped].some(isBehind);
    return this.othersRoll.has(member) && rolls ? limitsAt(spec, size) : { surge: 0, unavailable: 0 };
  }

  /** By the limits that people typed, not by the bot's record of them. */
  private boundsOf(sizes: number[]) {
    const limits = { ...this.world.limits, ...this.world.judge.ledger.limits };
    return {
      minAvailable: Math.min(...sizes.map((size) => size - limitsAt(limits, size).unavailable)),
      maxReplicas: Math.max(...sizes.map((size) => size + limitsAt(limits, size).surge)),
    };
  }
}
