// What a route makes of `canary`, `bluegreen` and `wave`.
import { hash } from "node:crypto";
import { Refusal } from "../common/refusal.js";
import type { App } from "../config/schema.js";
import type { StepRequest } from "../planner/actions/targets.js";
import { changesWorkload, type Release } from "../planner/model/release.js";
import { latestRelease, type Rollout } from "../planner/model/rollout.js";
import { isRouted, type Target } from "../planner/model/targets.js";
import type { Route, Share } from "../planner/model/traffic.js";
import { statusesIn } from "../planner/model/workloads.js";
import { shareAt } from "../planner/traffic/goal.js";
import { checkRoute, findRoute, type FoundRoute } from "../release/preflight/route.js";
import type { AppContext } from "./context.js";
import type { Command } from "./parse/command.js";

/** Of a canary that names neither a weight nor a header. */
const DEFAULT_WEIGHT = 5;

export function requireRouteCan({ name }: App, hasRoute: boolean, { verb, options }: Command): void {
  const asked = verb === "bluegreen" ? verb : options.header ? "--header" : options.weight ? "--weight" : undefined;
  if (asked && !hasRoute)
    throw new Refusal(
      "state",
      `\`${asked}\` divides requests, and ${name} has no \`route\` to do that with. Name its HTTPRoute in the configuration.`,
    );
  if (options["across-fleet"] && hasRoute)
    throw new Refusal(
      "state",
      `${name} has a route, so a percentage is of each cluster's requests. Leave out \`--across-fleet\`.`,
    );
}

export function routedCanary(rollout: Rollout, { verb, options: { replicas = 1, weight, header } }: Command): Target {
  if (verb !== "bluegreen")
    return { kind: "canary", replicas, share: { weight: weight ?? (header ? 0 : DEFAULT_WEIGHT), header } };
  // The route may be public, so nobody is to guess it.
  const value = hash("sha1", latestRelease(rollout).fingerprint).slice(0, 10);
  return { kind: "canary", replicas, full: true, share: { weight: 0, header: header ?? { name: "x-preview", value } } };
}

/** Finds and checks the route, if one of the steps needs it. */
export async function routeFor(
  { app, apps, planes }: AppContext,
  rollout: Rollout,
  steps: StepRequest[],
): Promise<FoundRoute | undefined> {
  const routed = steps.filter(({ to }) => isRouted(to));
  if (routed.length === 0) return undefined;
  if (rollout.spec.rollbackOf)
    throw new Refusal(
      "state",
      "A rollback replaces pods in place, and divides no requests. `/rollout rollback` finishes it.",
    );
  const plane = planes.of(app);
  const found = await findRoute(plane, app, [...apps.values()], rollout.spec.route);
  const sharesIn = (name: string): Share[] =>
    routed.filter(({ clusters }) => clusters.includes(name)).map(({ to }) => shareAt(to));
  await checkRoute(plane, rollout, found, sharesIn);
  return found;
}

/** What to know of a release behind this route. */
export function routeNotes({ route, otherServices }: FoundRoute, release: Release): string[] {
  if (release.workloads && !changesWorkload(release, { name: route.workload }))
    return [
      `The release does not change ${route.workload}, so no request moves, and percentages are of the other workloads' pods.`,
    ];
  return otherServices.map(
    (name) => `Service \`${name}\` selects the new pods too. What comes through it is divided by pods.`,
  );
}

/** The configuration may have got its route while the rollout was open. */
export function setRoute(rollout: Rollout, route: Route): void {
  const { spec, status } = rollout;
  const steps = [...Object.values(spec.clusters).map(({ target }) => target), ...spec.queue.map(({ to }) => to)];
  const isSplit =
    steps.some(({ kind }) => kind === "canary" || kind === "wave") ||
    Object.values(status.clusters)
      .flatMap(statusesIn)
      .some(({ canary }) => canary?.maxReplicas);
  if (!spec.route && isSplit)
    throw new Refusal(
      "state",
      "This rollout has split by pods, from before the app had a route. Promote or abort those clusters first.",
    );
  spec.route ??= route;
}
