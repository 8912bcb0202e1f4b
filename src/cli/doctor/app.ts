import { Refusal } from "../../commands/refusal.js";
import { manifestOrigin, propose, releaseOf, requireWorkload } from "../../commands/release.js";
import { autoscalerOf, type Subject, vetted } from "../../commands/vet.js";
import type { App } from "../../config/schema.js";
import { hasStatus } from "../../karmada/client.js";
import type { ControlPlane } from "../../karmada/control-plane.js";
import { pathOf, proxied } from "../../karmada/names.js";
import { clustersOf } from "../../karmada/observe.js";
import { gitOpsOwner, helmRelease } from "../../karmada/owners.js";
import { type Site, sitesOf } from "../../karmada/placement.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import { listOf } from "../../rollout/words.js";
import { fault, type Finding, ok, warning } from "./finding.js";

const PROXY_TIMEOUT_MS = 3000;

const namesOf = (sites: Site[]): string => listOf(sites.map(({ cluster }) => cluster.metadata.name));

/** One app that cannot be checked does not keep the others from it. */
export async function* checkApp(plane: ControlPlane, app: App): AsyncGenerator<Finding> {
  try {
    for await (const finding of findings(plane, app)) yield { ...finding, text: `${app.name}: ${finding.text}` };
  } catch (error) {
    const fix = error instanceof Refusal ? "Until then, its rollouts are refused alike." : "See to the bot's rights.";
    yield fault(`${app.name}: ${(error as Error).message}`, fix);
  }
}

async function* findings(plane: ControlPlane, app: App): AsyncGenerator<Finding> {
  const problem = plane.problemFor(app.workload);
  if (problem) throw new Error(`it was not checked, because a watch failed: ${problem}`);
  const workload = requireWorkload(plane, app);
  const sites = sitesOf(plane, app.workload);
  if (sites.length === 0)
    return yield fault("Karmada has scheduled it to no cluster.", "Check its PropagationPolicy and its replicas.");
  const subject = { plane, app, workload, sites };
  yield ok(`runs in ${listOf(clustersOf(plane, app.workload, sites).map(({ name, size }) => `${name} (${size})`))}.`);
  const away = sites.filter(({ cluster }) => !cluster.ready);
  if (away.length > 0)
    yield warning(`not ready: ${namesOf(away)}.`, "Bring it back, or go on without it with `/rollout skip`.");
  yield* checkOverrides(sites);
  yield* checkOwners(subject);
  yield* checkProxy(subject);
  if (sites.some(({ overlay }) => overlay.problem)) return;

  // A release that changes nothing takes the same path as any other, dry run included.
  const unchanged = await releaseOf(plane, app, workload.spec.template, "doctor", "doctor");
  const { notes } = await vetted({ ...subject, app: { ...app, gitops: true } }, unchanged);
  for (const note of notes) yield warning(note, "If it takes requests, propagate its Service with it.");
  const origin = manifestOrigin(app);
  if (!origin) return;
  const { release } = await propose(plane, app, origin, "doctor");
  yield ok(`its ${origin.source} ${release.changes.length > 0 ? "holds a release" : "matches the template"}.`);
}

function* checkOverrides(sites: Site[]): Generator<Finding> {
  for (const problem of new Set(sites.flatMap(({ overlay }) => overlay.problem ?? []))) {
    const where = namesOf(sites.filter(({ overlay }) => overlay.problem === problem));
    yield fault(`in ${where}, ${problem}.`, "Change that in Karmada; until then every release is refused.");
  }
  const policies = new Set(sites.flatMap(({ overlay }) => overlay.replay.map(({ policy }) => policy)));
  if (policies.size > 0)
    yield ok(`its pods get the overrides of ${listOf([...policies])}. A release that these mask will be refused.`);
}

async function* checkOwners(subject: Subject): AsyncGenerator<Finding> {
  const { app, workload } = subject;
  const autoscaler = await autoscalerOf(subject);
  if (autoscaler)
    yield warning(`${autoscaler} owns its pod count, so \`wave\` is refused.`, "Use `canary` or `rolling`.");
  const owner = gitOpsOwner(workload);
  const helm = helmRelease(workload.metadata);
  if (owner && app.gitops === false)
    yield warning(`${owner} manages it and may undo what finalize writes.`, "Remove `gitops: false` from the app.");
  else if (owner || app.gitops) yield ok(`${owner ?? "Git"} owns its template, so finalize will wait for your commit.`);
  else if (helm)
    yield warning(
      `Helm release ${helm} manages it, and its next upgrade undoes a finalized release.`,
      "Carry each release into its values, or set `gitops: true`.",
    );
}

const answered = new WeakMap<ControlPlane, Map<string, Promise<string>>>();

/** Apps of one namespace would all ask the same, and each wait for a silent member. */
function answerTo(plane: ControlPlane, path: string): Promise<string> {
  const known = answered.get(plane) ?? new Map<string, Promise<string>>();
  const answer =
    known.get(path) ??
    plane.client.request({ path, timeoutMs: PROXY_TIMEOUT_MS }).then(
      () => "ok",
      (error: unknown) => (hasStatus(error, 401, 403) ? "denied" : "silent"),
    );
  answered.set(plane, known.set(path, answer));
  return answer;
}

async function* checkProxy({ plane, app, sites }: Subject): AsyncGenerator<Finding> {
  const pushed = sites.filter(({ cluster }) => cluster.ready && cluster.spec?.syncMode !== "Pull");
  const { namespace, name } = app.workload;
  const { kind, copied } = adapterOf(app.workload);
  const paths = [`${pathOf("Pod", namespace)}?limit=1`, ...(copied ? [] : [pathOf(kind, namespace, name)])];
  const answers = await Promise.all(
    pushed.map(async ({ cluster }) => {
      const each = await Promise.all(paths.map((path) => answerTo(plane, proxied(cluster.metadata.name, path))));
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
