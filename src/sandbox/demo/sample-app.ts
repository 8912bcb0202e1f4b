import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { dump } from "js-yaml";
import type { KarmadaClient } from "../../kube/client.js";
import type { DemoConfig } from "./apps.js";
import type { Setup } from "./protocol.js";

const NAME = "http-probe-app";
const labels = { app: NAME };
const metadata = { name: NAME, namespace: "default", labels };

function deployment(tag: string): object {
  const container = {
    name: NAME,
    image: `registry.example/shop/http-probe:${tag}`,
    env: [{ name: "ROLLOUT_LABEL", value: "v1" }],
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata,
    spec: {
      replicas: 6,
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  };
}

const service = { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports: [{ port: 8080 }] } };

const policy = {
  apiVersion: "policy.karmada.io/v1alpha1",
  kind: "PropagationPolicy",
  metadata,
  spec: {
    resourceSelectors: [
      { apiVersion: "apps/v1", kind: "Deployment", name: NAME },
      { apiVersion: "v1", kind: "Service", name: NAME },
    ],
    placement: {
      clusterAffinity: { clusterNames: ["member1", "member2", "member3"] },
      replicaScheduling: { replicaSchedulingType: "Duplicated" },
    },
  },
};

export const SAMPLE_SUGGESTIONS: Setup["suggestions"] = [
  { label: "Canary in one cluster", command: "/rollout canary member1" },
  { label: "Waves everywhere", command: "/rollout wave all 25,50,100 --tag v3" },
  { label: "A release that crashes", command: "/rollout canary member2 --tag v3-crash" },
  { label: "A missing image", command: "/rollout rolling all --tag v3-missing" },
  { label: "Help", command: "/rollout help" },
];

/** Runs v1 in three clusters, and leaves a manifest with v2 in `folder` for a bare command to find. */
export async function seedSampleApp(client: KarmadaClient, folder: string): Promise<DemoConfig> {
  const objects = {
    "/apis/apps/v1/namespaces/default/deployments": deployment("v1"),
    "/api/v1/namespaces/default/services": service,
    "/apis/policy.karmada.io/v1alpha1/namespaces/default/propagationpolicies": policy,
  };
  for (const [path, body] of Object.entries(objects)) await client.request({ method: "POST", path, body });
  const manifest = join(folder, `${NAME}.yaml`);
  await writeFile(manifest, dump(deployment("v2"), { noRefs: true }));
  return { apps: { [NAME]: { namespace: "default", manifest } } };
}
