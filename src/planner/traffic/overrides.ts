// The bot's overrides of the Service and of the route in one cluster, and when each is in force.
import { type PlanContext, waitUntil } from "../context.js";
import {
  isSameShare,
  NO_SHARE,
  type ObservedTraffic,
  type Override,
  type Route,
  type Share,
  type Traffic,
} from "../model/traffic.js";
import { isRolling, nextGeneration, update } from "../replicas/desired.js";
import type { Workloads } from "../replicas/goal.js";

export interface Routed extends Workloads {
  route: Route;
  traffic: Traffic;
  seen: ObservedTraffic;
}

/** After this long, the card says what a change is waiting for. */
const PATIENCE = 10_000;

export function overrideAfter(context: PlanContext, before: Override | undefined): Override {
  return { generation: nextGeneration(context, before?.generation), sentAt: context.now };
}

export function whatIsLate(context: PlanContext, { route, traffic, seen }: Routed): string | undefined {
  const isLate = (override: Override | undefined): boolean =>
    override !== undefined && override.seenAt === undefined && waitUntil(context, override.sentAt + PATIENCE);
  if (seen.error) return seen.error;
  if (isLate(traffic.route))
    return `its gateway has not reported on the new weights of ${route.kind} \`${route.name}\``;
  return isLate(traffic.service) ? `the new selector of Service \`${route.service}\` has not arrived` : undefined;
}

export function noteArrivals(context: PlanContext, { route, traffic, seen }: Routed): void {
  const { service, route: rules } = traffic;
  if (service && (seen.serviceGeneration ?? 0) >= service.generation) service.seenAt ??= context.now;
  if (rules && (seen.routeGeneration ?? 0) >= rules.generation) rules.seenAt ??= context.now;
  // A gateway accepts a route before its proxies have it.
  if (rules?.seenAt !== undefined && waitUntil(context, rules.seenAt + route.delay)) traffic.followed = rules.share;
}

export function sentShare({ route }: Traffic): Share {
  return route?.share ?? NO_SHARE;
}

export function sendShare(context: PlanContext, traffic: Traffic, share: Share): void {
  if (!isSameShare(share, sentShare(traffic))) traffic.route = { ...overrideAfter(context, traffic.route), share };
}

/** Requests follow this share, and no other is on its way. */
export function follows({ now }: PlanContext, { route, traffic }: Routed, share: Share): boolean {
  const isInForce = !traffic.route || now >= (traffic.route.seenAt ?? Infinity) + route.delay;
  return isInForce && isSameShare(share, sentShare(traffic));
}

export function isNarrowed({ service }: Traffic): boolean {
  return service?.hash !== undefined && service.seenAt !== undefined;
}

export function isWide({ service }: Traffic): boolean {
  return !service || (service.hash === undefined && service.seenAt !== undefined);
}

function select(context: PlanContext, traffic: Traffic, hash: string | undefined): void {
  if (hash !== traffic.service?.hash) traffic.service = { ...overrideAfter(context, traffic.service), hash };
}

/**
 * The Service selects the canary pods too, unless it is narrowed to the stable ones. Their hash must then not change,
 * whoever edits the template or an override of it, so their Deployment is paused first.
 */
export function narrow(context: PlanContext, { stable, traffic, seen }: Routed): void {
  const { desired, observed } = stable;
  if (!observed || observed.observedGeneration !== desired.generation) return;
  const isMidRoll = traffic.service?.hash === undefined && (isRolling(stable) || observed.updated < observed.replicas);
  if (isMidRoll) traffic.problem ??= "its requests are divided only once the Deployment has finished rolling";
  // A paused Deployment finishes no roll, and starts no pod where it is made anew.
  const isEmpty = observed.replicas === 0 && desired.replicas > 0;
  update(context, stable, { paused: isMidRoll || isEmpty ? undefined : true });
  if (desired.paused && seen.stable?.generation === desired.generation) select(context, traffic, seen.stable.hash);
}

/** The stable workload may roll only once its new pods would be behind the Service. */
export function widen(context: PlanContext, { stable, traffic }: Routed): void {
  select(context, traffic, undefined);
  if (isWide(traffic)) update(context, stable, { paused: undefined });
}
