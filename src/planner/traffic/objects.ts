// The objects that a route adds to a rollout's.
import type { PlanContext } from "../context.js";
import type { Rollout } from "../model/rollout.js";
import { BOT_OBJECTS, type BotObject, ROUTE_OBJECTS } from "../model/status.js";
import { hasRequests, type Override, shareWords, type Traffic } from "../model/traffic.js";
import { listOf } from "../model/words.js";
import type { DesiredObject } from "../output/desired-object.js";
import { routeOf } from "./goal.js";

/** Of one workload's view of a rollout. */
export function objectsOf(rollout: Rollout): readonly BotObject[] {
  return routeOf(rollout) ? [...BOT_OBJECTS, ...ROUTE_OBJECTS] : BOT_OBJECTS;
}

export function overridesIn<Which extends "service" | "route">(
  { status }: Rollout,
  which: Which,
): [cluster: string, NonNullable<Traffic[Which]>][] {
  return Object.entries(status.clusters).flatMap(([name, { traffic }]) => {
    const override = traffic?.[which];
    return override ? [[name, override] as [string, typeof override]] : [];
  });
}

/** The canary Service is placed with the canary workload, which stays until the route no longer names the Service. */
export function routeObjects({ rollout, fleet }: PlanContext, hasCanary: boolean, isOver: boolean): DesiredObject[] {
  const route = routeOf(rollout);
  if (!route) return [];
  const [services, routes] = [overridesIn(rollout, "service"), overridesIn(rollout, "route")];
  const contentOf = (overrides: [string, Override][]): string | undefined =>
    isOver ? undefined : overrides.map(([name, { generation }]) => `${name}=${generation}`).join() || undefined;
  const inWords = (parts: string[]): string => listOf(parts, 20) || "no clusters";
  // A share is written into the user's rules. Taking all of them back needs none.
  const lacksRules = !fleet.knowsRoute && routes.some(([, { share }]) => hasRequests(share));
  return [
    {
      key: "canaryService",
      content: hasCanary && rollout.spec.queue[0]?.pick === undefined ? route.service : undefined,
      createAfter: ["placement"],
      blocked: [],
      batched: [],
    },
    {
      key: "serviceOverride",
      content: contentOf(services),
      blocked: [!isOver && "delete"],
      batched: [],
      describe: () => inWords(services.map(([name, { hash }]) => `${name} ${hash ? "stable pods" : "all pods"}`)),
    },
    {
      key: "routeOverride",
      content: contentOf(routes),
      blocked: [!isOver && "delete", lacksRules && "update"],
      batched: [],
      describe: () => inWords(routes.map(([name, { share }]) => `${name} ${shareWords(share)}`)),
    },
  ];
}
