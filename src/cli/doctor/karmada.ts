import { pino } from "pino";
import { type App, kindsOf } from "../../config/schema.js";
import { ControlPlane } from "../../karmada/cache/control-plane.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import { KarmadaClient } from "../../kube/client.js";
import { type AnyKind, pathOf, typeOf } from "../../kube/kinds.js";
import { type Feature, isAllowed, type Right, rightsOf } from "../../kube/rights.js";
import { listOf } from "../../planner/model/words.js";
import { checkApp, type ProxyAnswers } from "./app.js";
import { fault, type Finding, ok, warning } from "./finding.js";
import { checkAppRoute } from "./route.js";

const POLICY_SCHEMAS = "/openapi/v3/apis/policy.karmada.io/v1alpha1";

/** `apps` share one kubeconfig context. */
export async function* checkKarmada(kubeconfig: string | undefined, apps: App[]): AsyncGenerator<Finding> {
  const client = new KarmadaClient(kubeconfig, apps[0]?.context);
  const namespaces = new Set(apps.map(({ workload }) => workload.namespace));
  const plane = new ControlPlane(
    client,
    namespaces,
    pino({ level: "silent" }),
    apps.flatMap(({ workloads }) => workloads),
    apps.flatMap(({ guard, workloads }) => (guard ? workloads : [])),
  );
  try {
    const { gitVersion } = await client.request<{ gitVersion: string }>({ path: "/version" });
    if (!(await isServed(client, "OverridePolicy")))
      throw new Error(`this is Kubernetes ${gitVersion} without Karmada's APIs, perhaps the host cluster or a member`);
    yield await checkVersion(client, gitVersion);
    yield* checkRights(client, apps);
    yield* checkKinds(client, apps);
    await plane.start(() => {});
    if (apps.every(({ workloads }) => plane.problemFor(...workloads)))
      throw new Error(`the apps were not checked, because a watch failed: ${plane.problemFor()}`);
    const answers: ProxyAnswers = new Map();
    for (const app of apps) {
      yield* checkApp(plane, app, answers);
      yield* checkAppRoute(plane, app, apps);
    }
  } finally {
    await plane.close();
  }
}

/** Karmada's API does not tell its release, so the newest field that the bot writes has to. */
async function checkVersion(client: KarmadaClient, kubernetes: string): Promise<Finding> {
  const schemas = await client.text({ path: POLICY_SCHEMAS }).catch(() => undefined);
  const fix = "Run a Karmada whose PropagationPolicy has `suspension`. The bot is tested on 1.16 and 1.18.";
  if (schemas === undefined) return warning(`Karmada, on Kubernetes ${kubernetes}, does not publish its schemas.`, fix);
  return schemas.includes('"suspension"')
    ? ok(`Karmada, on Kubernetes ${kubernetes}, has the policy fields that the bot uses.`)
    : fault(`Karmada, on Kubernetes ${kubernetes}, is too old: it cannot suspend dispatching.`, fix);
}

async function* checkKinds(client: KarmadaClient, apps: App[]): AsyncGenerator<Finding> {
  for (const kind of new Set(apps.flatMap(kindsOf))) {
    if (await isServed(client, kind)) continue;
    yield fault(
      `Karmada does not serve ${typeOf(kind).kind} of ${typeOf(kind).apiVersion}.`,
      typeof kind === "string"
        ? "Install Kruise's CRDs in Karmada's control plane too."
        : "Install its CRD in Karmada's control plane too, and check `apiVersion` and `plural` in `kinds`.",
    );
  }
}

/** Any other error is for the check of rights to explain. */
async function isServed(client: KarmadaClient, kind: AnyKind): Promise<boolean> {
  return Boolean(await client.find({ path: `${pathOf(kind)}?limit=1` }).catch(() => true));
}

async function* checkRights(client: KarmadaClient, apps: App[]): AsyncGenerator<Finding> {
  const lacking = async (featuresOf: (app: App) => Feature[]): Promise<string> => {
    const rights = apps.flatMap((app) =>
      featuresOf(app).flatMap((feature) => [
        ...rightsOf(feature, "cluster"),
        ...rightsOf(feature, "namespace").map((right) => ({ ...right, namespace: app.workload.namespace })),
      ]),
    );
    const denied: string[] = [];
    for (const [name, right] of new Map(rights.map((each) => [nameOf(each), each])))
      if (!(await isAllowed(client, right))) denied.push(name);
    return listOf(denied, 12);
  };
  const apply = (values: string): string =>
    `Render the chart with \`--set part=karmada-rbac\` and ${values}, and apply it to Karmada.`;

  const needed = await lacking((app) => ["base", ...(app.guard ? ["guard"] : []), ...kindsOf(app)]);
  yield needed
    ? fault(
        `The bot may not ${needed}.`,
        apply("these apps and their kinds in `config`, `rbac.workloads` and `rbac.jobChecks`"),
      )
    : ok("The bot has the rights that rollouts need.");
  const optional = {
    proxy: "It will not say why a pod is not ready, show logs, or notice a dead member before Karmada does.",
    stuckPods: "Undoing a StatefulSet whose new pod is not ready will wait until someone deletes that pod.",
    secrets: "A release that names a new Secret may be refused.",
    keepSecrets: "A Secret that Helm or Kustomize prunes will leave the members while held pods still read it.",
    configMaps: "A manifest that changes a ConfigMap will be refused.",
  };
  const applies = (feature: string, { workloads, guard }: App): boolean =>
    ({ stuckPods: workloads.some((workload) => adapterOf(workload).waitsFor), keepSecrets: guard })[feature] ?? true;
  for (const [feature, loss] of Object.entries(optional)) {
    const denied = await lacking((app) => (applies(feature, app) ? [feature] : []));
    if (denied)
      yield warning(
        `The bot may not ${denied}. ${loss}`,
        apply(`\`rbac.${feature.replace("keepSecrets", "secrets")}=true\``),
      );
  }
}

function nameOf({ verb, group, resource, subresource, namespace }: Right): string {
  return `${verb} ${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ""}${namespace ? ` in ${namespace}` : ""}`;
}
