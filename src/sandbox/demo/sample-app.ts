import { setTimeout as sleep } from "node:timers/promises";
import { guardName } from "../../karmada/names.js";
import type { KarmadaClient } from "../../kube/client.js";
import { pathOf, typeOf } from "../../kube/kinds.js";
import type { DemoConfig } from "./apps.js";
import type { Setup } from "./protocol.js";

export const SAMPLE_APP = "http-probe-app";
export const DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments";
const TIME_TO_GUARD_MS = 60_000;
const labels = { app: SAMPLE_APP };
const metadata = { name: SAMPLE_APP, namespace: "default", labels };

export function podTemplate(tag: string): object {
  const container = {
    name: SAMPLE_APP,
    image: `registry.example/shop/http-probe:${tag}`,
    env: [{ name: "ROLLOUT_LABEL", value: "v1" }],
  };
  return { metadata: { labels }, spec: { containers: [container] } };
}

function deployment(tag: string): object {
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata,
    spec: {
      replicas: 6,
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      selector: { matchLabels: labels },
      template: podTemplate(tag),
    },
  };
}

const service = { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports: [{ port: 8080 }] } };

const route = {
  ...typeOf("HTTPRoute"),
  metadata,
  spec: { parentRefs: [{ name: "gateway" }], rules: [{ backendRefs: [{ name: SAMPLE_APP, port: 8080 }] }] },
};

const policy = {
  apiVersion: "policy.karmada.io/v1alpha1",
  kind: "PropagationPolicy",
  metadata,
  spec: {
    resourceSelectors: [
      { apiVersion: "apps/v1", kind: "Deployment", name: SAMPLE_APP },
      { apiVersion: "v1", kind: "Service", name: SAMPLE_APP },
      { ...typeOf("HTTPRoute"), name: SAMPLE_APP },
    ],
    placement: {
      clusterAffinity: { clusterNames: ["member1", "member2", "member3"] },
      replicaScheduling: { replicaSchedulingType: "Duplicated" },
    },
  },
};

/** Short enough to watch. The canary soaks for longer than a bad commit takes to crash. */
const STEPS = ["canary member1 --wait 8s", "wave all 50,100 --wait 3s", "finalize"];

// Their tags are ones that no push takes.
export const SAMPLE_SUGGESTIONS: Setup["suggestions"] = [
  { label: "Canary by command", command: "/rollout canary member1 --tag rc1" },
  { label: "Waves by command", command: "/rollout wave all 25,50,100 --tag rc2" },
  { label: "A missing image", command: "/rollout rolling all --tag rc-missing" },
  { label: "Status", command: "/rollout status" },
  { label: "History", command: "/rollout history" },
  { label: "Help", command: "/rollout help" },
];

/** Runs v1 in three clusters. */
export async function seedSampleApp(client: KarmadaClient, isRouted = false): Promise<DemoConfig> {
  const objects = {
    [DEPLOYMENTS]: deployment("v1"),
    "/api/v1/namespaces/default/services": service,
    ...(isRouted && { [pathOf("HTTPRoute", "default")]: route }),
    "/apis/policy.karmada.io/v1alpha1/namespaces/default/propagationpolicies": policy,
  };
  for (const [path, body] of Object.entries(objects)) await client.request({ method: "POST", path, body });
  const routing = isRouted && { route: SAMPLE_APP, routeDelay: "500ms" };
  return { apps: { [SAMPLE_APP]: { namespace: "default", guard: true, steps: STEPS, ...routing } } };
}

/** A push that came sooner would reach every cluster at once. */
export async function untilGuarded(client: KarmadaClient): Promise<void> {
  const path = pathOf("OverridePolicy", "default", guardName({ ...metadata, kind: "Deployment" }));
  for (const end = Date.now() + TIME_TO_GUARD_MS; !(await client.find({ path })); await sleep(50))
    if (Date.now() > end) throw new Error("The bot has set no guard on the sample app.");
}
