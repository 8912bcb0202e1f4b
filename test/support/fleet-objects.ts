// Shorthand for tests that drive Karmada by hand, with no bot.
import type { TestNamespace } from "./fleet-namespace.js";
import { probeApp } from "./probe-app.js";

export const APP = "http-probe-app";
export const V1 = "registry.example/shop/http-probe:v1";
export const V2 = "registry.example/shop/http-probe:v2";
export const CONTAINER = "/spec/template/spec/containers/0";

export const add = (path: string, value: unknown) => ({ operator: "add", path, value });
export const replace = (path: string, value: unknown) => ({ operator: "replace", path, value });
export const setImage = (image: string) => replace(`${CONTAINER}/image`, image);
export const setToken = (token: number) => replace("/metadata/generation", token);

/** A policy with one rule for member1. An array stands for plaintext overriders. */
export function override(name: string, overriders: object, deployment = APP): any {
  return {
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "OverridePolicy",
    metadata: { name },
    spec: {
      resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment", name: deployment }],
      overrideRules: [
        {
          targetCluster: { clusterNames: ["member1"] },
          overriders: Array.isArray(overriders) ? { plaintext: overriders } : overriders,
        },
      ],
    },
  };
}

/** A policy with one rule, which names no cluster and so is for all. */
export function hold(plaintext: object[], overriders = {}): any {
  const policy = override("hold", { ...overriders, plaintext });
  delete policy.spec.overrideRules[0].targetCluster;
  return policy;
}

/** The probe app with two pods in member1, unless told otherwise. Its policy comes first. */
export function smallApp(options: Parameters<typeof probeApp>[0] = {}): [policy: any, deployment: any] {
  const [deployment, , policy] = probeApp({ replicas: 2, scheduling: "Duplicated", clusters: ["member1"], ...options });
  return [policy, deployment];
}

export const bindingOf = (ns: TestNamespace, name = APP) => ns.get("ResourceBinding", `${name}-deployment`);

export async function workOf(ns: TestNamespace, name = APP, member = "member1") {
  return (await ns.list("Work")).find(
    ({ metadata }) =>
      metadata.namespace === `karmada-es-${member}` &&
      metadata.annotations["resourcebinding.karmada.io/name"] === `${name}-deployment`,
  );
}

/** What member1 last said about a Deployment: its health beside its counts. */
export async function echoOf(ns: TestNamespace, name = APP) {
  const reflected = (await workOf(ns, name))?.status?.manifestStatuses?.[0];
  return { health: reflected?.health, ...reflected?.status };
}

export const imageIn = (work: any) => work?.spec.workload.manifests[0].spec.template.spec.containers[0].image;

/** The images of a member's pods, sorted, with unready ones marked. */
export function running(ns: TestNamespace, member = "member1") {
  return ns
    .pods(member)
    .map(({ image, ready }) => (ready ? image : `${image} (unready)`))
    .sort();
}
