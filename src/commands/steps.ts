// An app's `steps`: the commands that people type, read as one path.
import { Refusal } from "../common/refusal.js";
import { placeOf } from "../config/defaults.js";
import { type Apps, ConfigError, DEFAULT_PATH, loadApps } from "../config/load.js";
import type { App } from "../config/schema.js";
import { clustersOfApp } from "../karmada/observe/app.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { enqueue, type Signature, type StepRequest } from "../planner/actions/targets.js";
import { draftOf } from "../planner/context.js";
import { batchesOf, inGroupOrder } from "../planner/model/pace.js";
import { PROMOTED } from "../planner/model/targets.js";
import { namesIn } from "../planner/model/words.js";
import { workloadIn } from "../planner/model/workloads.js";
import { type PlacedApp, placedWorkloads } from "../release/preflight/placed.js";
import { type AppState, selectClusters } from "./app-state.js";
import type { AppContext } from "./context.js";
import { requireExactSplit, requireKindCan, requirePartitionCan } from "./kinds.js";
import { bare, type Command, parseCommand, type Verb } from "./parse/command.js";
import { changesNothing, type Path, pathFor, type RolloutState } from "./path.js";
import { requireRouteCan } from "./routing.js";

const VERBS: Verb[] = ["canary", "bluegreen", "wave", "rolling", "promote", "finalize"];
const STEP_OPTIONS = ["wait", "deadline", "surge", "unavailable", "replicas", "weight", "header", "across-fleet"];

export function commandsOf(app: App, file = DEFAULT_PATH): Command[] | undefined {
  return app.steps?.map((line, index, lines) => {
    const fail = (cause: string): never => {
      throw new ConfigError(`${file}: ${placeOf(app, `steps[${index}]`)}: ${cause}`);
    };
    try {
      const command = parseCommand(line.replace(/^\s*\/rollout\s/, ""));
      const { verb, preview, clusters, options } = command;
      const foreign = Object.keys(options).find((name) => !STEP_OPTIONS.includes(name));
      if (preview || !VERBS.includes(verb)) fail(`a step is one of ${VERBS.join(", ")}`);
      if (foreign) fail(`a step cannot have --${foreign}`);
      if (verb === "promote" && clusters.length === 0) fail("name the clusters to promote");
      if (verb === "finalize" && index < lines.length - 1) fail("finalize ends the rollout, so it is the last step");
      if (clusters.some((term) => /^any(:|$)/i.test(term)) && (index > 0 || verb !== "canary"))
        fail("`any` is for a canary that is the first step");
      requireKindCan(app, command);
      requireRouteCan(app, app.route !== undefined, command);
      return command;
    } catch (error) {
      if (error instanceof Refusal) fail(error.message);
      throw error;
    }
  });
}

/** The apps, with their steps checked. */
export function loadConfig(path?: string, onRead?: (file: string) => void): Apps {
  const apps = loadApps(path, onRead);
  for (const app of apps.values()) commandsOf(app, path);
  return apps;
}

/** One canary, in the cluster that the app's pace puts first. Where there can be none, that cluster is updated. */
export function defaultStep(seen: AppState): Command {
  const { rules, fleet } = seen;
  const canSplit = ({ app: { workload }, workload: { spec } }: PlacedApp): boolean => {
    const adapter = adapterOf(workload);
    const clusters = fleet.flatMap((cluster) => workloadIn(cluster, workload.name) ?? []);
    const byPartition =
      adapter.partition !== undefined &&
      !adapter.refuseSplit?.(spec) &&
      clusters.every(({ size, evictsAfter }) => size > 1 && evictsAfter === undefined);
    return clusters.length > 0 && (adapter.hasCanaryWorkload || byPartition) && spec.strategy?.type !== "Recreate";
  };
  const verb = placedWorkloads(seen).some(canSplit) ? "canary" : "rolling";
  const first = batchesOf(rules, verb, inGroupOrder(rules, fleet))[0]?.clusters ?? [];
  const cluster = first.find(({ ready, size, suspended }) => ready && !suspended && size > 0) ?? first[0];
  return bare(verb, { clusters: cluster ? [cluster.name] : [] });
}

/** A step's `--wait` is the soak after it. Without one, the next step waits for a click. Steps that are behind are left out. */
export function pathOfSteps(context: AppContext, state: RolloutState, commands: Command[], signature: Signature): Path {
  const draft = draftOf(state.rollout, 0);
  const scratch = { ...state, rollout: draft.rollout };
  const placed = state.rollout.workloads ? clustersOfApp(context.planes.of(context.app), context.app) : state.fleet;
  const steps: StepRequest[] = [];
  let after: number | undefined;
  for (const command of commands) {
    const { wait, surge, unavailable, deadline } = command.options;
    const own: StepRequest[] =
      command.verb === "finalize"
        ? [{ ...signature, kind: "finalize", to: PROMOTED, clusters: namesIn(state.fleet), wait }]
        : pathFor(scratch, command, selectClusters(context, command.clusters, placed), signature).steps;
    const meant = own.filter(
      ({ to }) => to.kind === "canary" || (command.verb !== "canary" && command.verb !== "bluegreen"),
    );
    for (const step of meant.filter((each) => !changesNothing(each, state.fleet))) {
      requirePartitionCan(context.app, scratch, [step]);
      requireExactSplit(context, scratch.fleet, [step]);
      enqueue(draft, step);
      steps.push({ ...step, after, unasked: after !== undefined, options: { surge, unavailable, deadline } });
      after = wait;
    }
    after = wait;
  }
  const asks = steps.findIndex(({ unasked }, index) => index > 0 && !unasked);
  return { steps, queued: asks < 0 ? steps.length : asks, isConfigured: true };
}
