// An app's route, and how requests divide in one cluster.
import type { Labels } from "./labels.js";

/** As it was found before the first step that needed it. */
export interface Route {
  kind: string;
  name: string;
  /** The Service that it sends to, and the Deployment that this selects. */
  service: string;
  workload: string;
  selector: Labels;
  ports: object[];
  /** How long requests take to follow a change that the gateway has accepted. */
  delay: number;
}

export interface Header {
  name: string;
  value: string;
}

/** The requests that go to the canary workload: `weight` in a hundred, and all that have the header. */
export interface Share {
  weight: number;
  header?: Header;
}

export const NO_SHARE: Share = { weight: 0 };

export function isSameShare(a: Share, b: Share): boolean {
  return a.weight === b.weight && a.header?.name === b.header?.name && a.header?.value === b.header?.value;
}

export function hasRequests({ weight, header }: Share): boolean {
  return weight > 0 || header !== undefined;
}

export function shareWords({ weight, header }: Share): string {
  const marked = header && `${header.name}=${header.value}`;
  if (weight === 0) return marked ? `requests with ${marked}` : "no requests";
  return `${weight}% of requests${marked ? ` and those with ${marked}` : ""}`;
}

/** One of the bot's overrides in one cluster. */
export interface Override {
  generation: number;
  sentAt: number;
  /** When the member was seen to have it. */
  seenAt?: number;
}

/** A cluster has this from its first routed target until its route and its Service are the user's again. */
export interface Traffic {
  /** The most stable pods seen. An autoscaler takes them away as requests leave, and the canary must not follow. */
  size: number;
  /** Fingerprint of the user's route and Service. */
  source?: string;
  /** With `hash`, the Service is narrowed to the stable pods that have this `pod-template-hash`. */
  service?: Override & { hash?: string };
  route?: Override & { share: Share };
  /** The share that requests were last known to follow. */
  followed: Share;
  /** What holds it up. */
  problem?: string;
}

/** Each field is missing while the bot cannot see it. */
export interface ObservedTraffic {
  source?: string;
  /** Why the user's route cannot be divided as the target asks. */
  obstacle?: string;
  /** Why the member's gateway does not serve the route. */
  rejection?: string;
  /** Why the member cannot be watched. */
  error?: string;
  /** The only ReplicaSet of the stable workload that has pods, and the generation that it was last synced for. */
  stable?: { hash: string; generation: number };
  /** The bot's, on the member's Service, and on the route as the gateway knows it. Infinity where that is gone. */
  serviceGeneration?: number;
  routeGeneration?: number;
  /** The ready endpoints of the canary Service. */
  endpoints?: number;
}
