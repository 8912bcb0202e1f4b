import { Refusal } from "../../common/refusal.js";
import { isRestart } from "../../planner/model/release.js";
import { currentRelease } from "../../planner/model/rollout.js";
import type { AppContext } from "../context.js";
import { launch, type Itinerary } from "../launch.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";
import { pathOfSteps } from "../steps.js";

/** A release of the same version with a new `restartedAt`. Without clusters, it takes all and ends by itself. */
export async function restart(context: AppContext, command: Command): Promise<Reply> {
  const { app, rollouts } = context;
  const open = (await rollouts.open(app.name))?.rollout;
  if (open) {
    const advice = isRestart(currentRelease(open))
      ? "It is a restart already; `promote CLUSTERS` takes it further."
      : "Finalize or abort it first.";
    throw new Refusal("state", `${app.name} has an open rollout, so nothing was restarted. ${advice}`);
  }
  const step = { ...command, verb: command.clusters.length > 0 ? "rolling" : "finalize" } as const;
  const pathOf: Itinerary["pathOf"] = (state, signature) => ({
    ...pathOfSteps(context, state, [step], signature),
    isConfigured: false,
  });
  return launch(context, command, () => ({ verbs: ["rolling"], terms: command.clusters, pathOf }));
}
