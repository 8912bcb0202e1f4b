// `canary`, `rolling` and `wave`, which differ only in their targets.
import { Refusal } from "../../common/refusal.js";
import { withoutPath } from "../../planner/actions/path.js";
import { withSpec } from "../../planner/model/rollout.js";
import { PROMOTED } from "../../planner/model/targets.js";
import { listOf, namesIn } from "../../planner/model/words.js";
import { selectClusters } from "../app-state.js";
import type { AppContext } from "../context.js";
import { requirePartitionCan } from "../kinds.js";
import { launch, type Itinerary } from "../launch.js";
import type { Command } from "../parse/command.js";
import { changesNothing, pathFor, requireProgress } from "../path.js";
import type { Reply } from "../reply.js";

export function runStrategy(context: AppContext, command: Command): Promise<Reply> {
  return launch(context, command, (seen) => {
    const selection = selectClusters(context, command.clusters, seen.fleet);
    const pathOf: Itinerary["pathOf"] = (before, signature, goesOn) => {
      const state = { ...before, rollout: withSpec(before.rollout, withoutPath(before.rollout.spec)) };
      const path = pathFor(state, command, selection, signature);
      const [first = { ...signature, kind: "promote", to: PROMOTED, clusters: selection.clusters }] = path.steps;
      if (changesNothing(first, state.fleet))
        throw new Refusal(
          "state",
          changesNothing({ ...first, to: PROMOTED }, state.fleet)
            ? `The release changes no workload that runs in ${listOf(selection.clusters)}. It changes those in ${listOf(namesIn(state.fleet)) || "no cluster"}.`
            : "The release changes only workloads that cannot run two versions side by side, such as a CronJob or a DaemonSet. Use `rolling`.",
        );
      requirePartitionCan(context.app, state, path.steps.slice(0, path.queued));
      if (goesOn) requireProgress(state.rollout, path, selection);
      return path;
    };
    return { verbs: [command.verb], terms: selection, pathOf };
  });
}
