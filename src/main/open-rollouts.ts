// An open rollout needs its app as it was. Otherwise its pods would stay for ever, with nobody watching them.
import { type Apps, ConfigError } from "../config/load.js";
import type { App } from "../config/schema.js";
import type { Rollout } from "../planner/model/rollout.js";
import { workloadsIn } from "../planner/model/workloads.js";
import type { Rollouts } from "../store/rollouts.js";

export function isAppOf(rollout: Rollout, app: App | undefined): app is App {
  return JSON.stringify([app?.workloads, app?.channel]) === JSON.stringify([workloadsIn(rollout), rollout.channel]);
}

/** Of all apps, or of those that `wanted` picks. */
export async function openRollouts(
  rollouts: Rollouts,
  wanted: (app: string) => boolean = () => true,
): Promise<Rollout[]> {
  const ids = Object.entries(await rollouts.openIds()).flatMap(([app, id]) => (wanted(app) ? id : []));
  const stored = await Promise.all(ids.map((id) => rollouts.get(id)));
  return stored.flatMap((each) => each?.rollout ?? []);
}

export async function requireAppsOfOpenRollouts(rollouts: Rollouts, apps: Apps): Promise<void> {
  const causes = (await openRollouts(rollouts))
    .filter((rollout) => !isAppOf(rollout, apps.get(rollout.app)))
    .map(
      ({ app, id }) =>
        `apps.${app}: rollout ${id} is open. End it before you remove the app or change its channel, context, namespace or workloads`,
    );
  if (causes.length > 0) throw new ConfigError(causes.join("\n"));
}
