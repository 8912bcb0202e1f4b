// Guarantees 3, 4, 5 and 9: what the bot says, against what the model's members run.
import { FIRST_BOT_GENERATION } from "../../../src/planner/model/fleet.js";
import { deadlineOf } from "../../../src/planner/model/pace.js";
import { explain } from "../../../src/planner/model/reasons.js";
import { type Rollout, targetOf } from "../../../src/planner/model/rollout.js";
import { newPods } from "../../../src/planner/model/targets.js";
import { clusterState } from "../model/clusters.js";
import { type Pod, readyOf } from "../model/deployment.js";
import type { Member, Track } from "../model/member.js";
import type { World } from "../model/world.js";
import { Violation } from "./allowances.js";
import { requireShare } from "./autoscaler.js";
import type { Newsroom } from "./news.js";

type Template = Pick<Pod, "version" | "variant">;

const templateOf = ({ version, variant }: Template) => `${version}/${variant}`;

export class Truth {
  /** The pod templates that each workload has had since the bot last saw it with one alone. */
  private readonly templates = new Map<Track, Set<string>>();
  /** Clusters that left the app, and may be back with the pods that they had. */
  readonly departed = new Set<Member>();
  constructor(
    private readonly world: World,
    private readonly news: Newsroom,
  ) {}

  saw(track: Track, pods: Template[]) {
    this.templates.set(track, new Set([...(this.templates.get(track) ?? []), ...pods.map(templateOf)]));
  }

  requireGreen(member: Member, rollout: Rollout, mayHaveOldPods = false) {
    const target = targetOf(rollout, member.name);
    const hasNews = target.kind === "wave" && target.across ? this.news.size > 0 : this.news.has(member);
    const version = this.world.versionOf(rollout);
    // Where the template is the release, every pod is of it, whatever the stage.
    const isTemplate = this.world.karmada.baseline.version === version && target.kind !== "promoted";
    if (hasNews || member.cutAt !== undefined || isTemplate) return;
    if (this.world.judge.requests.requireGreen(member, target, version)) return;
    const wanted = newPods(
      target,
      member,
      this.world.members.filter(({ size }) => size > 0),
    );
    // Once the template has the release, the base has to have every pod, and a copy on its way out comes on top.
    const isOnTop = target.kind === "canary" && !this.world.setup.partitioned;
    const counted = isOnTop && this.departed.has(member) ? member.canary : member;
    const { pods } = rollout.spec.outcome?.kind === "finalized" ? member.stable : counted;
    const fresh = pods.filter((pod) => pod.version === version);
    const others = pods.length - fresh.length;
    const keepsSize = member.autoscaled && target.kind === "wave" && target.percent < 100;
    const othersWanted = isOnTop ? others : keepsSize ? member.size : Math.max(0, member.size - wanted);
    if (keepsSize && !target.across) requireShare(member, target.percent, fresh.length);
    const running = this.world.setup.partitioned ? Math.min(wanted, member.size) : wanted;
    const areOthersRight = others === othersWanted || (mayHaveOldPods && others > othersWanted);
    if (fresh.length !== running || readyOf(fresh) !== running || (wanted > 0 && !areOthersRight))
      throw new Violation(
        "no false green",
        member,
        `has ${readyOf(fresh)} of ${wanted} new pods ready, and ${others} others`,
      );
    if (fresh.some(({ variant }) => variant !== member.variant))
      throw new Violation("what was tested ships", member, "runs the release without the user's overrides");
  }

  /** It is too slow, masked or checked in vain, a version in it is broken, or a pause kept the hotfix from pods that are. */
  requireGuilt(member: Member, before: Rollout, after: Rollout) {
    const { karmada, rules, verdicts, setup } = this.world;
    const { failure, target } = clusterState(after, member.name);
    const isGuilty =
      (member.faultOf(this.world.versionOf(after)) && (failure || target.kind !== "stable")) ||
      (verdicts[member.name] && !after.spec.rollbackOf) ||
      (before.spec.paused && member.pods.some(({ version }) => member.faultOf(version))) ||
      member.slowBy > deadlineOf(after, rules) ||
      member.faultOf(karmada.baseline.version) ||
      setup.masked === member.name;
    if (!isGuilty)
      throw new Violation("no false red", member, `is blamed for nothing: ${explain(failure?.reason) || "stuck"}`);
  }

  /** When no status is on its way, the card counts each cluster's new pods as they are. */
  requireShown(rollout: Rollout) {
    const version = this.world.versionOf(rollout);
    for (const { name, newReady, newStarting, oldPods, replacedPods = 0 } of rollout.status.summary) {
      const member = this.world.member(name);
      if (member.cutAt !== undefined || this.news.has(member) || this.world.setup.masked === name) continue;
      if (this.world.judge.isLeftAlone(member)) continue;
      const fresh = member.pods.filter((pod) => pod.version === version).length;
      const shown = [newReady + newStarting, oldPods + replacedPods];
      const tracks = [member.stable, member.canary];
      // Where the release came by the template alone, the old version is the third, though it may never have run there.
      const isByTemplate = !rollout.status.clusters[name] && this.world.karmada.baseline.version === version;
      const isMixed =
        this.departed.has(member) ||
        (this.world.judge.allows("threeVersions") &&
          tracks.some((track) => (this.templates.get(track)?.size ?? 0) + Number(isByTemplate) > 2));
      for (const track of tracks) if (new Set(track.pods.map(templateOf)).size <= 1) this.templates.delete(track);
      if (member.pods.length > 0 && member.pods.every((pod) => pod.version === this.world.karmada.baseline.version))
        this.departed.delete(member);
      if (shown[0] + shown[1] !== member.pods.length || (shown[0] !== fresh && !isMixed))
        throw new Violation(
          "shown as observed",
          member,
          `is shown with ${shown.join(" new and ")} other pods, and has ${fresh} new of ${member.pods.length}`,
        );
    }
  }

  requireClean(rollout: Rollout) {
    const { karmada, members, judge } = this.world;
    if (Object.keys(karmada.objects).length > 0)
      throw new Violation("nothing left", undefined, "closed with objects left");
    for (const member of members) {
      if (judge.isLeftAlone(member) || member.size === 0 || !rollout.status.clusters[member.name]) continue;
      if (member.canary.pods.length > 0) throw new Violation("nothing left", member, "still runs the copy");
      if (this.news.get(member)?.meddled || this.news.get(member)?.sizes.includes(0)) continue;
      if ((member.stable.deployment?.spec.generation ?? 0) >= FIRST_BOT_GENERATION)
        throw new Violation("seen before announced", member, "still carries the override");
      const isOthers =
        judge.capacity.othersRoll.has(member) && karmada.baseline.version !== this.world.versionOf(rollout);
      if (!isOthers && member.pods.some((pod) => pod.version !== karmada.baseline.version))
        throw new Violation("seen before announced", member, "still runs another version than the template's");
    }
  }

  /** Once all is at rest, skipped clusters included. */
  ended() {
    const { karmada, members, limits, judge } = this.world;
    if (Object.keys(karmada.objects).length > 0) throw new Violation("nothing left", undefined, "has objects left");
    if (karmada.baseline.version !== judge.ledger.approved)
      throw new Violation("exact undo", undefined, "left a template that nobody approved");
    for (const member of members) {
      const { generation, version, replicas, surge, unavailable, partition } = member.stable.deployment?.spec ?? {};
      if (member.canary.deployment) throw new Violation("nothing left", member, "keeps the copy");
      if (member.size === 0) continue;
      const isPlain =
        (generation ?? 0) < FIRST_BOT_GENERATION &&
        surge === limits.surge &&
        unavailable === limits.unavailable &&
        !partition;
      if (!isPlain || version !== karmada.baseline.version || replicas !== member.size)
        throw new Violation("exact undo", member, "does not follow the template");
    }
  }
}
