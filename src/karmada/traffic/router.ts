// What the bot has to know of a kind of route.
import type { Kind } from "../../kube/kinds.js";
import type { KubeObject, PlaintextOverrider } from "../../kube/types.js";
import type { Share } from "../../planner/model/traffic.js";

export interface RouteObject extends KubeObject {
  spec: object;
  status?: object;
}

export interface Router {
  kind: Kind;
  /** The Services of its own namespace that it sends requests to. */
  servicesOf(route: RouteObject): string[];
  /** The overriders that give `canary` this share of the requests for `service`, or why none would do so exactly. */
  divide(route: RouteObject, service: string, canary: string, share: Share): PlaintextOverrider[] | string;
  /** Of a member's route: whether its gateways have acted on this very spec, and why one does not serve it. */
  statusOf(route: RouteObject): { isCurrent: boolean; rejection?: string };
  /** What has to exist in a member for its route to be served. */
  gatewaysOf(route: RouteObject): { kind: Kind; namespace?: string; name: string }[];
}
