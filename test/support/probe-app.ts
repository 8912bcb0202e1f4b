interface ProbeAppOptions {
  /** In all when `Divided`, in each cluster when `Duplicated`. */
  replicas?: number;
  scheduling?: "Divided" | "Duplicated";
  clusters?: string[];
  maxSurge?: number | string;
  maxUnavailable?: number | string;
  name?: string;
  image?: string;
  propagateDeps?: boolean;
}

/** A small web app: its Deployment, its Service and the PropagationPolicy for both, all of the same name. */
export function probeApp({
  replicas = 6,
  scheduling = "Divided",
  clusters = ["member1", "member2", "member3"],
  maxSurge = 1,
  maxUnavailable = 0,
  name = "http-probe-app",
  image = "registry.example/shop/http-probe:v1",
  propagateDeps,
}: ProbeAppOptions = {}): [deployment: any, service: any, policy: any] {
  const container = {
    name,
    image,
    env: [{ name: "ROLLOUT_LABEL", value: "v1" }],
    ports: [{ containerPort: 8080 }],
    readinessProbe: { httpGet: { path: "/ready", port: 8080 } },
    resources: { requests: { cpu: "10m", memory: "16Mi" } },
  };
  const equalWeights = {
    replicaDivisionPreference: "Weighted",
    weightPreference: {
      staticWeightList: clusters.map((cluster) => ({ targetCluster: { clusterNames: [cluster] }, weight: 1 })),
    },
  };
  return [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name, labels: { app: name } },
      spec: {
        replicas,
        selector: { matchLabels: { app: name } },
        strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge, maxUnavailable } },
        template: { metadata: { labels: { app: name } }, spec: { containers: [container] } },
      },
    },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name },
      spec: { selector: { app: name }, ports: [{ port: 80, targetPort: 8080 }] },
    },
    {
      apiVersion: "policy.karmada.io/v1alpha1",
      kind: "PropagationPolicy",
      metadata: { name },
      spec: {
        propagateDeps,
        resourceSelectors: [
          { apiVersion: "apps/v1", kind: "Deployment", name },
          { apiVersion: "v1", kind: "Service", name },
        ],
        placement: {
          clusterAffinity: { clusterNames: clusters },
          replicaScheduling: { replicaSchedulingType: scheduling, ...(scheduling === "Divided" && equalWeights) },
        },
      },
    },
  ];
}

export const sixEach = (options: ProbeAppOptions = {}) => probeApp({ scheduling: "Duplicated", ...options });
