// Guarantee 11, and that stable requests never reach canary pods: judged by the model's gateways and pods.
import type { Target } from "../../../src/planner/model/targets.js";
import type { Share } from "../../../src/planner/model/traffic.js";
import { type Pod, readyOf } from "../model/deployment.js";
import type { Member, Track } from "../model/member.js";
import { hashOf } from "../model/network.js";
import type { World } from "../model/world.js";
import { Violation } from "./allowances.js";
import type { Newsroom } from "./news.js";

const RULE = "no request dropped";

function podsFor({ weight, header }: Share, size: number) {
  return Math.max(header ? 1 : 0, Math.ceil((weight * size) / 100));
}

export class Requests {
  /** The fewest stable pods since the canary's share last grew. Scaling up is not the bot's to have foreseen. */
  private readonly sizes = new Map<Member, number>();

  constructor(
    private readonly world: World,
    private readonly news: Newsroom,
  ) {}

  private isExcused(member: Member) {
    const news = this.news.get(member);
    const isLastWord = this.world.judge.isLeftAlone(member) && this.world.bot.rollout?.spec.outcome;
    return Boolean(news?.meddled || news?.sizes.includes(0) || member.size === 0 || isLastWord);
  }

  private sizeOf(member: Member) {
    const size = Math.min(this.sizes.get(member) ?? Infinity, member.size, ...(this.news.get(member)?.sizes ?? []));
    this.sizes.set(member, size);
    return size;
  }

  /** The member has a new route. */
  routed(member: Member, before: Share) {
    const { route, hasCanaryService } = member.network!;
    if (route.share.weight <= before.weight && (!route.share.header || before.header)) return;
    this.sizes.delete(member);
    const wanted = podsFor(route.share, this.sizeOf(member));
    const ready = readyOf(member.canary.pods) + (this.news.get(member)?.lostPods ?? 0);
    if (!this.isExcused(member) && (!hasCanaryService || ready < wanted))
      throw new Violation(RULE, member, `sends requests to ${hasCanaryService ? ready : "none"} of ${wanted} pods`);
  }

  lostCanaryService(member: Member) {
    if (podsFor(member.network!.share, 1) > 0 && !this.isExcused(member))
      throw new Violation(RULE, member, "loses the canary Service while requests go to it");
  }

  /** The Service has a new selector. */
  selected(member: Member) {
    const { hash } = member.network!.service;
    if (this.isExcused(member)) return;
    if (hash === undefined) return this.requireApart(member, member.canary.pods);
    if (member.stable.pods.some((pod) => hashOf(pod) !== hash))
      throw new Violation(RULE, member, "narrows its Service so that stable pods are left out");
  }

  private requireApart(member: Member, canaries: Pod[]) {
    const { approved, outgoing } = this.world.judge.ledger;
    if (canaries.some(({ version }) => version !== approved && !outgoing.has(version)))
      throw new Violation("exact traffic", member, "has canary pods behind the stable Service");
  }

  podsChanged(member: Member, track: Track, started: Pod[], stopped: Pod[]) {
    const { network } = member;
    if (!network || this.isExcused(member)) return;
    const { hash } = network.service;
    if (track === member.stable) {
      if (hash !== undefined && started.some((pod) => hashOf(pod) !== hash))
        throw new Violation(RULE, member, "rolls while its Service is narrowed");
      return;
    }
    if (hash === undefined) this.requireApart(member, started);
    const wanted = Math.max(...[network.share, network.route.share].map((each) => podsFor(each, this.sizeOf(member))));
    const ready = readyOf(track.pods) + (this.news.get(member)?.lostPods ?? 0);
    if (stopped.some((pod) => pod.ready) && ready < wanted)
      throw new Violation(RULE, member, `is down to ${ready} canary pods, where requests need ${wanted}`);
  }

  /** Returns false if no route divides the cluster, so that it is to be judged by its pods. */
  requireGreen(member: Member, target: Target, version: number) {
    const { network, canary, stable } = member;
    if (!network) return false;
    const isDivided = target.kind === "canary" || target.kind === "wave" || network.service.hash !== undefined;
    const weight = target.kind === "wave" ? target.percent : target.kind === "promoted" && isDivided ? 100 : 0;
    const asked = target.kind === "canary" ? target.share! : { weight };
    if (network.share.weight !== asked.weight || network.share.header?.value !== asked.header?.value)
      throw new Violation(
        "no false green",
        member,
        `sends ${network.share.weight}% of its requests, not ${asked.weight}%`,
      );
    if (!isDivided) return false;
    const wanted = Math.max(1, target.kind === "canary" && target.full ? member.size : podsFor(asked, member.size));
    const isWhole = canary.pods.every((pod) => pod.ready && pod.version === version && pod.variant === member.variant);
    if (!isWhole || canary.pods.length < wanted || stable.pods.some((pod) => pod.version === version))
      throw new Violation("no false green", member, `has ${readyOf(canary.pods)} of ${wanted} canary pods ready`);
    return true;
  }

  ended(member: Member) {
    const { service, route, hasCanaryService } = member.network ?? {};
    if (service?.generation || route?.generation || hasCanaryService || member.stable.deployment?.spec.paused)
      throw new Violation("exact undo", member, "keeps a part of the route's objects");
  }
}
