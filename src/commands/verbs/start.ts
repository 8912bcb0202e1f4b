import { CronExpressionParser } from "cron-parser";
import { Refusal } from "../../common/refusal.js";
import { isOnPath, withoutPath } from "../../planner/actions/path.js";
import type { FleetCluster } from "../../planner/model/fleet.js";
import { explain } from "../../planner/model/reasons.js";
import { withSpec } from "../../planner/model/rollout.js";
import type { AppContext } from "../context.js";
import { launch, type Itinerary } from "../launch.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";
import { commandsOf, defaultStep, pathOfSteps } from "../steps.js";

export function startSteps(context: AppContext, command: Command): Promise<Reply> {
  const { app } = context;
  return launch(context, command, async (seen) => {
    const commandsFor = (fleet: FleetCluster[]): Command[] => commandsOf(app) ?? [defaultStep({ ...seen, fleet })];
    const commands = commandsFor(seen.fleet);
    const notBefore = command.options.at ? await momentOf(context, command.options.at) : undefined;
    const pathOf: Itinerary["pathOf"] = (before, signature, goesOn) => {
      const { rollout } = before;
      const scheduled =
        (rollout.spec.queue[0]?.notBefore ?? 0) > Date.now() ? rollout.spec.queue[0]?.notBefore : undefined;
      const isRescheduled = scheduled !== undefined && scheduled !== notBefore;
      if (goesOn && isOnPath(rollout) && !isRescheduled)
        throw new Refusal(
          "idle",
          `The steps of ${app.name} are under way already. ${explain(rollout.status.waiting)}`.trim(),
        );
      const path = pathOfSteps(
        context,
        { ...before, rollout: withSpec(rollout, withoutPath(rollout.spec)) },
        commandsFor(before.fleet),
        signature,
      );
      if (path.steps[0]) path.steps[0].notBefore = notBefore;
      else if (goesOn)
        throw new Refusal("idle", "The rollout is past all of the app's steps. `promote` or `finalize` goes on.");
      else if (notBefore)
        throw new Refusal("state", "No step is left to start later. Leave out `--at` to replace the release now.");
      return path;
    };
    return { verbs: commands.map(({ verb }) => verb), terms: [commands, notBefore], pathOf };
  });
}

/** The next time that the person's clock shows it. */
async function momentOf({ directory, request }: AppContext, at: string): Promise<number> {
  const tz = await directory.timeZoneOf(request.user);
  if (!tz)
    throw new Refusal("state", "Slack does not tell your time zone, so nothing was scheduled. Set it in your profile.");
  const [hour, minute] = at.split(":");
  return CronExpressionParser.parse(`${Number(minute)} ${Number(hour)} * * *`, { tz })
    .next()
    .getTime();
}
