// `canary`, `rolling` and `wave`, which differ only in their targets.
import { withoutPath } from "../../planner/actions/path.js";
import { withSpec } from "../../planner/model/rollout.js";
import { selectClusters } from "../app-state.js";
import type { AppContext } from "../context.js";
import { requireExactSplit, requirePartitionCan } from "../kinds.js";
import { type Itinerary, launch } from "../launch.js";
import type { Command } from "../parse/command.js";
import { pathFor, requireEffect, requireProgress } from "../path.js";
import type { Reply } from "../reply.js";

export function runStrategy(context: AppContext, command: Command): Promise<Reply> {
  return launch(context, command, (seen) => {
    const selection = selectClusters(context, command.clusters, seen.fleet);
    const pathOf: Itinerary["pathOf"] = (before, signature, goesOn) => {
      const state = { ...before, rollout: withSpec(before.rollout, withoutPath(before.rollout.spec)) };
      const path = pathFor(state, command, selection, signature);
      requireEffect(state, path, selection);
      requirePartitionCan(context.app, state, path.steps.slice(0, path.queued));
      requireExactSplit(context, state.fleet, path.steps.slice(0, path.queued));
      if (goesOn) requireProgress(state.rollout, path, selection);
      return path;
    };
    return { verbs: [command.verb], terms: selection, pathOf };
  });
}
