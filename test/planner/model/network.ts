// One member's Service, canary Service, route and gateway, and the bot's watches of them.
import { NO_SHARE, type ObservedTraffic, type Route, type Share } from "../../../src/planner/model/traffic.js";
import { type Pod, readyOf } from "./deployment.js";
import type { Member } from "./member.js";
import type { World } from "./world.js";

export const ROUTE: Route = {
  kind: "HTTPRoute",
  name: "app",
  service: "app",
  workload: "app",
  selector: {},
  ports: [],
  delay: 3000,
};
/** The proxies follow an accepted route within this time. */
const GATEWAY_LAG = 2000;

export const hashOf = ({ version, variant }: Pick<Pod, "version" | "variant">) => `${version}/${variant}`;

export class Network {
  service: { generation: number; hash?: string } = { generation: 0 };
  route: { generation: number; share: Share } = { generation: 0, share: NO_SHARE };
  hasCanaryService = false;
  /** What requests follow. */
  share = NO_SHARE;
  seen: ObservedTraffic = {};
  readonly render: () => void;
  readonly watch: () => void;

  constructor(member: Member, world: World) {
    const { clock, karmada, judge } = world;
    const { name } = member;
    this.watch = clock.controller("watch", () => {
      const { pods, deployment } = member.stable;
      const spec = deployment?.spec;
      const isAlone = spec && pods.length > 0 && pods.every((pod) => hashOf(pod) === hashOf(spec));
      this.seen =
        member.cutAt !== undefined
          ? { error: "no answer" }
          : {
              stable: isAlone ? { hash: hashOf(spec), generation: spec.generation } : undefined,
              serviceGeneration: this.service.generation,
              routeGeneration: this.route.generation,
              endpoints: this.hasCanaryService ? readyOf(member.canary.pods) : 0,
            };
      world.bot.wake();
    });
    /** Each object takes its own way from its policy to the member. */
    const delivery = <T>(wanted: () => T, arrive: (work: T) => void) => {
      let work: T;
      const apply = clock.controller("apply", () => {
        if (member.cutAt === undefined) arrive(work);
        this.watch();
      });
      return clock.controller("render", () => ((work = wanted()), apply()));
    };
    const deliveries = [
      delivery(
        () => karmada.objects.serviceOverride?.traffic[name]?.service ?? { generation: 0 },
        (service: Network["service"]) => {
          const before = this.service;
          this.service = service;
          if (service.hash !== before.hash) judge.requests.selected(member);
        },
      ),
      delivery(
        () => karmada.objects.routeOverride?.traffic[name]?.route ?? { generation: 0, share: NO_SHARE },
        (route) => {
          const before = this.route;
          this.route = route;
          if (route.generation === before.generation) return;
          judge.requests.routed(member, before.share);
          clock.at(clock.now + GATEWAY_LAG - clock.below(GATEWAY_LAG), () => (this.share = this.route.share));
        },
      ),
      delivery(
        () => Boolean(karmada.objects.canaryService && karmada.binding?.includes(name)),
        (exists) => {
          if (this.hasCanaryService && !exists) judge.requests.lostCanaryService(member);
          this.hasCanaryService = exists;
        },
      ),
    ];
    this.render = () => deliveries.forEach((render) => render());
  }
}
