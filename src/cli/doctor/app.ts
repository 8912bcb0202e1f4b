import { resolveSelection } from "../../commands/parse/clusters.js";
import { commandsOf } from "../../commands/steps.js";
import { Refusal } from "../../common/refusal.js";
import type { App } from "../../config/schema.js";
import type { ControlPlane } from "../../karmada/cache/control-plane.js";
import { proxied } from "../../karmada/names.js";
import { clustersOfApp } from "../../karmada/observe/app.js";
import { clustersOf, retainsReplicas } from "../../karmada/observe/fleet.js";
import { approvedRevision } from "../../karmada/observe/guard.js";
import { type TargetCluster, targetClustersOf } from "../../karmada/observe/placement.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import { hasStatus } from "../../kube/client.js";
import { pathOf } from "../../kube/kinds.js";
import { gitOpsOwner, helmRelease } from "../../kube/owners.js";
import type { FleetCluster } from "../../planner/model/fleet.js";
import { inGroup } from "../../planner/model/rules.js";
import { listOf } from "../../planner/model/words.js";
import { preflight } from "../../release/preflight/index.js";
import { type PlacedApp, workloadApps } from "../../release/preflight/placed.js";
import { manifestOrigin, propose, releaseOf, requireWorkload } from "../../release/propose.js";
import { draftFrom } from "../../release/revision.js";
import { fault, type Finding, ok, warning } from "./finding.js";
import { checkGuard } from "./guard.js";

const PROXY_TIMEOUT_MS = 3000;

const namesOf = (targetClusters: TargetCluster[]): string =>
  listOf(targetClusters.map(({ cluster }) => cluster.metadata.name));

/** By path. Apps of one namespace would all ask the same, and each wait for a silent member. */
export type ProxyAnswers = Map<string, Promise<string>>;

/** One app that cannot be checked does not keep the others from it. */
export async function* checkApp(plane: ControlPlane, app: App, known: ProxyAnswers): AsyncGenerator<Finding> {
  try {
    for (const own of workloadApps(app)) {
      const title = own === app ? app.name : `${app.name} (${own.workload.name})`;
      for await (const finding of findings(plane, own, known)) yield { ...finding, text: `${title}: ${finding.text}` };
    }
    for await (const finding of checkWhole(plane, app)) yield { ...finding, text: `${app.name}: ${finding.text}` };
  } catch (error) {
    const fix = error instanceof Refusal ? "Until then, its rollouts are refused alike." : "See to the bot's rights.";
    yield fault(`${app.name}: ${(error as Error).message}`, fix);
  }
}

async function* findings(plane: ControlPlane, app: App, known: ProxyAnswers): AsyncGenerator<Finding> {
  const problem = plane.problemFor(app.workload);
  if (problem) throw new Error(`it was not checked, because a watch failed: ${problem}`);
  const workload = requireWorkload(plane, app);
  const targetClusters = targetClustersOf(plane, app.workload);
  if (targetClusters.length === 0)
    return yield fault("Karmada has scheduled it to no cluster.", "Check its PropagationPolicy and its replicas.");
  const placed = { plane, app, workload, targetClusters };
  yield ok(
    `runs in ${listOf(clustersOf(plane, app.workload, targetClusters).map(({ name, size }) => `${name} (${size})`))}.`,
  );
  const unreachable = targetClusters.filter(({ cluster }) => !cluster.ready);
  if (unreachable.length > 0)
    yield warning(`not ready: ${namesOf(unreachable)}.`, "Bring it back, or go on without it with `/rollout skip`.");
  yield* checkOverrides(targetClusters);
  yield* checkAutoscaler(placed);
  yield* checkOwners(placed);
  yield* checkGuard(placed);

  yield* checkProxy(placed, known);
  if (targetClusters.some(({ userOverrides }) => userOverrides.problem)) return;

  // A release that changes nothing takes the same path as any other, dry run included.
  const unchanged = await releaseOf(
    plane,
    app,
    new Map([[app.workload.name, draftFrom(approvedRevision(plane, app.workload, workload))]]),
    "doctor",
    "doctor",
  );
  const { notes } = await preflight({ ...placed, app: { ...app, gitops: true } }, unchanged);
  for (const note of notes) yield warning(note, "If it takes requests, propagate its Service with it.");
}

async function* checkWhole(plane: ControlPlane, app: App): AsyncGenerator<Finding> {
  const clusters = clustersOfApp(plane, app);
  if (clusters.length === 0) return;
  yield* checkSteps(plane, app, clusters);
  for (const group of app.groups)
    if (group.approval && !clusters.some((cluster) => inGroup(group, cluster)))
      yield warning(
        `group ${group.name} has none of its clusters, so its approval is never asked for.`,
        "Compare it with the clusters' names and labels, letter case included.",
      );
  const origin = manifestOrigin(app);
  if (!origin) return;
  const { release } = await propose(plane, app, origin, "doctor");
  yield ok(`its ${origin.source} ${release.changes.length > 0 ? "holds a release" : "matches the template"}.`);
}

function* checkSteps(plane: ControlPlane, app: App, placed: FleetCluster[]): Generator<Finding> {
  const known = plane.clusters.values("").map(({ metadata }) => metadata.name);
  const named = commandsOf(app)?.filter(({ clusters }) => clusters.length > 0);
  for (const { clusters } of named ?? []) resolveSelection(clusters, app, placed, known);
  if (named) yield ok("its steps name clusters that it runs in.");
}

function* checkOverrides(targetClusters: TargetCluster[]): Generator<Finding> {
  for (const problem of new Set(targetClusters.flatMap(({ userOverrides }) => userOverrides.problem ?? []))) {
    const where = namesOf(targetClusters.filter(({ userOverrides }) => userOverrides.problem === problem));
    yield fault(`in ${where}, ${problem}.`, "Change that in Karmada; until then every release is refused.");
  }
  const policies = new Set(
    targetClusters.flatMap(({ userOverrides }) => userOverrides.replay.map(({ policy }) => policy)),
  );
  if (policies.size > 0)
    yield ok(`its pods get the overrides of ${listOf([...policies])}. A release that these mask will be refused.`);
}

function* checkAutoscaler({ plane, app, workload }: PlacedApp): Generator<Finding> {
  if (workload.kind !== "Deployment") return;
  const autoscaler = plane.autoscalers.of(app.workload);
  const isRetained = retainsReplicas(workload.metadata);
  const owner = autoscaler ? `${autoscaler.kind} ${autoscaler.name}` : "each member's autoscaler";
  if (autoscaler?.kind === "HorizontalPodAutoscaler" && !isRetained)
    yield warning(
      `${owner} scales it in the members, but Karmada puts its own count back.`,
      "Label the Deployment `resourcetemplate.karmada.io/retain-replicas=true`.",
    );
  else if (autoscaler || isRetained) yield ok(`${owner} owns its pod count, so a wave's pods come on top.`);
}

function* checkOwners({ app, workload }: PlacedApp): Generator<Finding> {
  const owner = gitOpsOwner(workload);
  const helm = helmRelease(workload.metadata);
  if (owner && app.gitops === false)
    yield warning(`${owner} manages it and may undo what finalize writes.`, "Remove `gitops: false` from the app.");
  else if (owner || app.gitops)
    yield ok(
      `${owner ?? "Git"} owns its template, so ${app.guard ? "the bot never writes it" : "finalize will wait for your commit"}.`,
    );
  else if (helm && !app.guard)
    yield warning(
      `Helm release ${helm} manages it, and its next upgrade undoes a finalized release.`,
      "Set `guard: true` and release through Helm, or carry each release into its values, or set `gitops: true`.",
    );
}

function answerTo(plane: ControlPlane, path: string, known: ProxyAnswers): Promise<string> {
  const answer =
    known.get(path) ??
    plane.client.request({ path, timeoutMs: PROXY_TIMEOUT_MS }).then(
      () => "ok",
      (error: unknown) => (hasStatus(error, 401, 403) ? "denied" : "silent"),
    );
  known.set(path, answer);
  return answer;
}

async function* checkProxy({ plane, app, targetClusters }: PlacedApp, known: ProxyAnswers): AsyncGenerator<Finding> {
  const pushed = targetClusters.filter(({ cluster }) => cluster.ready && cluster.spec?.syncMode !== "Pull");
  const { namespace, name } = app.workload;
  const { kind, hasCanaryWorkload } = adapterOf(app.workload);
  const paths = [`${pathOf("Pod", namespace)}?limit=1`, ...(hasCanaryWorkload ? [] : [pathOf(kind, namespace, name)])];
  const answers = await Promise.all(
    pushed.map(async ({ cluster }) => {
      const each = await Promise.all(paths.map((path) => answerTo(plane, proxied(cluster.metadata.name, path), known)));
      return each.find((answer) => answer !== "ok");
    }),
  );
  const where = (answer: string): string => namesOf(pushed.filter((_, index) => answers[index] === answer));
  if (where("denied"))
    yield warning(
      `the bot may not look at it and its pods in ${where("denied")}.`,
      "With `rbac.proxy`, render the chart with `--set part=member-rbac` too, and apply it to each member.",
    );
  if (where("silent"))
    yield warning(
      `no answer from ${where("silent")} through Karmada's proxy.`,
      "Check karmada-aggregated-apiserver and the member.",
    );
}
