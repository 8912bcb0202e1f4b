// The guarantees, judged by the model's pods at every step.
import { FIRST_TOKEN } from "../../../src/rollout/fleet.js";
import type { Rollout } from "../../../src/rollout/model.js";
import { deadlineOf } from "../../../src/rollout/pace.js";
import { isAllNew, isBehind, newPods, stageOf } from "../../../src/rollout/stages.js";
import { FOREIGN, limitsAt, type Pod, readyOf } from "./deployment.js";
import type { Member, Track } from "./member.js";
import type { World } from "./world.js";

const FRESH_FOR = 10_000;

/** What has happened to a cluster that the bot cannot have answered yet. Forgotten once nothing is in flight. */
interface News {
  sizes: number[];
  lostPods: number;
  /** Someone else removed a policy or rewrote the template, which moves pods with no order from the bot. */
  meddled: boolean;
}

export class Judge {
  private readonly named = new Set<string>();
  private readonly news = new Map<Member, News>();
  private readonly canaries = new WeakSet<Pod>();
  /** The ready pods that someone else left a cluster with, until it is above its floor again. */
  private readonly breaches = new Map<Member, number>();
  /** The most pods that someone else took a cluster to, until it is at rest below its ceiling again. */
  private readonly peaks = new Map<Member, number>();
  private readonly promoted = new Set<Member>();
  templateIsOthers = false;
  private wasPaused = false;
  /** The extremes that each cluster went through. */
  readonly fewestReady: Record<string, number> = {};
  readonly mostPods: Record<string, number> = {};
  readonly podStarts: Record<string, number> = {};

  constructor(private readonly world: World) {}

  name(clusters: string[]) {
    for (const name of clusters) this.named.add(name);
  }

  newsOf(member: Member) {
    const news = this.news.get(member) ?? { sizes: [member.size], lostPods: 0, meddled: false };
    this.news.set(member, news);
    return news;
  }

  lost(member: Member, pods: number) {
    this.newsOf(member).lostPods += pods;
    this.breaches.set(member, Math.min(this.breaches.get(member) ?? Infinity, readyOf(member.pods)));
  }

  scaled(member: Member, size: number) {
    this.newsOf(member).sizes.push(size);
    this.peaks.set(member, Math.max(this.peaks.get(member) ?? 0, this.countOf(member)));
    this.lost(member, 0);
  }

  caughtUp() {
    for (const member of this.news.keys()) if (member.cutAt === undefined) this.news.delete(member);
    for (const member of this.breaches.keys())
      if (!this.news.has(member) && readyOf(member.pods) >= this.boundsOf([member.size]).floor)
        this.breaches.delete(member);
    for (const member of this.peaks.keys()) {
      const isAtRest = !this.news.has(member) && readyOf(member.pods) === member.pods.length;
      if (isAtRest && this.countOf(member) <= this.boundsOf([member.size]).ceiling) this.peaks.delete(member);
    }
  }

  private countOf({ pods }: Member) {
    return pods.filter((pod) => !this.canaries.has(pod)).length;
  }

  private fail(guarantee: string, member: Member | undefined, detail: string): never {
    throw new Error(`${guarantee}: ${member?.name ?? "the rollout"} ${detail}`);
  }

  podsChanged(member: Member, track: Track, started: Pod[], stopped: Pod[]) {
    const { karmada, bot, setup } = this.world;
    const { name, pods } = member;
    const news = this.news.get(member);
    const isCanary = track.deployment?.spec.canary === true;
    for (const pod of started) {
      if (isCanary) this.canaries.add(pod);
      if (pod.version === 0 || pod.version === FOREIGN || pod.version === karmada.template.version) continue;
      if (!this.named.has(name)) this.fail("confined", member, "runs the release unasked");
      if (setup.carries && !member.copy.deployment && !news && !bot.rollout?.outcome && !this.isSkipped(member))
        this.fail("dependencies", member, "starts the release without what it needs");
    }
    if (track === member.base && this.promoted.has(member) && !news) {
      const version = karmada.template.version;
      if (stopped.some((pod) => pod.version === version) || started.some((pod) => pod.version !== version))
        this.fail("finalize restarts nothing", member, "replaced a promoted pod");
    }

    const counted = this.countOf(member);
    const ready = readyOf(pods);
    this.fewestReady[name] = Math.min(this.fewestReady[name] ?? Infinity, ready);
    this.mostPods[name] = Math.max(this.mostPods[name] ?? 0, counted);
    this.podStarts[name] = (this.podStarts[name] ?? 0) + started.length;

    const sizes = news?.sizes ?? [member.size];
    if (news?.meddled) this.lost(member, 0);
    const peak = this.peaks.get(member) ?? 0;
    if (news?.meddled || sizes.length > 1) this.peaks.set(member, Math.max(peak, counted));
    // A canary that becomes part of a wave stood on top of the limits, and so may the pod that takes its place.
    const relieved = track.deployment && !isCanary ? stopped.filter((pod) => this.canaries.has(pod)).length : 0;
    if (relieved > 0) this.peaks.set(member, Math.max(peak, counted + relieved));
    // A skipped cluster gets its last orders at once, unwatched.
    if (news?.meddled || sizes.includes(0) || (this.isSkipped(member) && bot.rollout?.phase !== "open")) return;
    const { floor, ceiling } = this.boundsOf(sizes);
    const theirs = this.othersRoll(member, track === member.base ? stopped : [], Math.max(...sizes));
    // Scaled in mid-roll, Kubernetes cuts old and new pods in proportion, ready or not.
    const { scaledInProportion, spec } = track.deployment ?? {};
    if (scaledInProportion && sizes.length > 1 && !spec?.pinned) this.lost(member, 0);

    // A breach counts only against the step that makes it or widens it.
    const breach = this.breaches.get(member);
    const tookReady = stopped.some((pod) => pod.ready && !this.canaries.has(pod));
    if (tookReady && ready + (news?.lostPods ?? 0) + theirs.unavailable < Math.min(floor, breach ?? floor))
      this.fail("capacity floor", member, `is down to ${ready} ready pods, below ${floor}`);
    if (breach !== undefined) this.breaches.set(member, Math.min(breach, ready));
    if (!isCanary && started.length > stopped.length && counted > Math.max(ceiling + theirs.surge, peak))
      this.fail("capacity ceiling", member, `is up to ${counted} pods, above ${ceiling}`);
  }

  /** Someone else's change to the template rolls by the limits that the base has, whatever the copy takes up. */
  private othersRoll({ base }: Member, stopped: Pod[], size: number) {
    const { karmada } = this.world;
    const { version } = karmada.template;
    const rolls =
      base.deployment?.spec.version === version && [...base.pods, ...stopped].some((pod) => pod.version !== version);
    return this.templateIsOthers && rolls ? limitsAt(base.deployment!.spec, size) : { surge: 0, unavailable: 0 };
  }

  planned(before: Rollout, after: Rollout) {
    const { members, verdicts } = this.world;
    this.wasPaused = before.paused !== undefined;
    for (const member of members) {
      const [was, state] = [before.clusters[member.name], after.clusters[member.name]];
      if (!state || state.skipped !== undefined || before.phase === "closed") continue;
      const blamed = (state.failure && !was?.failure) || (state.alerted && !was?.alerted);
      const isGuilty = member.faultOf(after.releases.length) && state.stage.kind !== "stable";
      if (blamed && !isGuilty && !verdicts[member.name] && !this.mayBeBlamed(member, after))
        this.fail("no false red", member, `is blamed for nothing: ${state.failure?.reason ?? "stuck"}`);
      if (state.healthyAt !== undefined && state.reachedAt !== undefined && state.reachedAt !== was?.reachedAt)
        this.requireGreen(member, after);
    }
    const commits = before.phase === "open" && after.phase === "committing";
    const spreads = members.some(({ name }) => isBehind(stageOf(before, name), stageOf(after, name)));
    if ((commits || spreads) && !after.outcome) this.requireWitnesses(before, after, commits);
    if (before.phase !== "closed" && after.phase === "closed") this.requireClean(after);
  }

  private boundsOf(sizes: number[]) {
    const { bot, limits } = this.world;
    const { surge = limits.surge, unavailable = limits.unavailable } = bot.rollout?.options ?? {};
    return {
      floor: Math.min(...sizes.map((size) => size - limitsAt({ surge, unavailable }, size).unavailable)),
      ceiling: Math.max(...sizes.map((size) => size + limitsAt({ surge, unavailable }, size).surge)),
    };
  }

  private isSkipped({ name }: Member) {
    return this.world.bot.rollout?.clusters[name]?.skipped !== undefined;
  }

  /** It is too slow, the template is itself broken, or a pause keeps the hotfix from pods that are. */
  private mayBeBlamed(member: Member, rollout: Rollout) {
    const { failure } = rollout.clusters[member.name];
    const isHeldBack = this.wasPaused && member.pods.some(({ version }) => member.faultOf(version));
    return (
      isHeldBack ||
      member.slowBy > deadlineOf(rollout, this.world.rules) ||
      member.faultOf(this.world.karmada.template.version) ||
      (failure && member.faultOf(rollout.releases.length))
    );
  }

  private requireGreen(member: Member, rollout: Rollout) {
    const stage = stageOf(rollout, member.name);
    const hasNews = stage.kind === "shifted" && stage.across ? this.news.size > 0 : this.news.has(member);
    if (hasNews || member.cutAt !== undefined || this.world.karmada.template.version !== 0) return;
    const placed = this.world.members.filter(({ size }) => size > 0);
    const wanted = newPods(stage, member, placed);
    const fresh = member.pods.filter(({ version }) => version === rollout.releases.length);
    const others = member.pods.length - fresh.length;
    const othersWanted = stage.kind === "canary" ? others : member.size - wanted;
    if (fresh.length !== wanted || readyOf(fresh) !== wanted || (wanted > 0 && others !== othersWanted))
      this.fail("no false green", member, `has ${readyOf(fresh)} of ${wanted} new pods ready, and ${others} others`);
  }

  /** The release goes further only on the word of clusters that were alive and well a moment ago. */
  private requireWitnesses(before: Rollout, after: Rollout, commits: boolean) {
    const { members, rules, clock } = this.world;
    const isFrozen = rules.freezes.some(({ until = Infinity }) => clock.now < until);
    if (isFrozen && !after.rollbackOf) this.fail("freeze", undefined, "went on in a freeze");
    const moves = new Set(members.map(({ name }) => after.clusters[name]?.move));
    const entered = before.queue.filter(({ id }) => moves.has(id)).at(-1);
    for (const member of members) {
      const state = before.clusters[member.name];
      if (!state || state.skipped !== undefined || !member.pods.some(({ version }) => version > 0)) continue;
      if (state.stage.kind === "stable" || (state.stage.kind === "shifted" && !state.copy && !state.base?.release))
        continue;
      const now = after.clusters[member.name];
      if (!now || now.stage.kind === "stable" || (!commits && (!entered || state.move === entered.id))) continue;
      if (member.cutAt !== undefined && member.cutAt < clock.now - 2 * FRESH_FOR)
        this.fail("no false green", member, "vouched for the release while it was dead");
      if (now.move === state.move) this.requireGreen(member, after);
      if (commits && !isAllNew(now.stage, member, members) && this.news.size === 0)
        this.fail("no false green", member, "was not through when the template was written");
      if (commits && now.stage.kind === "promoted") this.promoted.add(member);
    }
  }

  private requireClean(rollout: Rollout) {
    const { karmada, members } = this.world;
    if (Object.keys(karmada.objects).length > 0) this.fail("nothing left", undefined, "closed with objects left");
    for (const member of members) {
      if (this.isSkipped(member) || member.size === 0 || !rollout.clusters[member.name]) continue;
      if (member.copy.pods.length > 0) this.fail("nothing left", member, "still runs the copy");
      if (this.news.get(member)?.meddled || this.news.get(member)?.sizes.includes(0)) continue;
      if ((member.base.deployment?.spec.token ?? 0) >= FIRST_TOKEN)
        this.fail("seen before announced", member, "still carries the override");
      const isOurs = [0, rollout.releases.length].includes(karmada.template.version);
      if (isOurs && member.pods.some((pod) => pod.version !== karmada.template.version))
        this.fail("seen before announced", member, "still runs another version than the template's");
    }
  }

  /** Given time, a cluster whose pods all work gets back above its floor, whatever the rollout waits for. */
  rested() {
    for (const member of this.world.members) {
      const ready = readyOf(member.pods);
      const isSound = member.pods.every((pod) => !member.faultOf(pod.version));
      if (isSound && ready < this.boundsOf([member.size]).floor)
        this.fail("capacity returns", member, `stays at ${ready} of ${member.size} pods ready`);
    }
  }

  /** Once all is at rest, skipped clusters included. */
  ended() {
    const { karmada, members, limits } = this.world;
    if (Object.keys(karmada.objects).length > 0) this.fail("nothing left", undefined, "has objects left");
    for (const member of members) {
      const { token, version, replicas, surge, unavailable } = member.base.deployment?.spec ?? {};
      if (member.copy.deployment) this.fail("nothing left", member, "keeps the copy");
      if (member.size === 0) continue;
      const isPlain = (token ?? 0) < FIRST_TOKEN && surge === limits.surge && unavailable === limits.unavailable;
      if (!isPlain || version !== karmada.template.version || replicas !== member.size)
        this.fail("exact undo", member, "does not follow the template");
    }
  }
}
