import type { App } from "../../config/schema.js";
import type { ControlPlane } from "../../karmada/cache/control-plane.js";
import { titleOf } from "../../karmada/traffic/sources.js";
import { checkRoute, findRoute } from "../../release/preflight/route.js";
import { fault, type Finding, ok } from "./finding.js";

/** Asks what a canary in every cluster would. */
export async function* checkAppRoute(plane: ControlPlane, app: App, apps: App[]): AsyncGenerator<Finding> {
  if (!app.route || plane.problemFor(app.workload)) return;
  try {
    const found = await findRoute(plane, app, apps);
    await checkRoute(plane, { id: "doctor", workload: app.workload }, found, () => [{ weight: 1 }]);
    const { route } = found;
    yield ok(
      `${app.name}: ${titleOf(route)} divides the requests that Service \`${route.service}\` sends to ${route.workload}.`,
    );
  } catch (error) {
    yield fault(
      `${app.name}: ${(error as Error).message}`,
      "Until then, `canary`, `wave` and `bluegreen` are refused alike.",
    );
  }
}
