// A custom resource of the tests' own: its description, its CRD, its interpreter and its controller.
import { hash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, vi } from "vitest";
import { bodyOf, pathOf } from "../support/fleet-api.js";
import { V1 } from "../support/fleet-objects.js";
import type { World } from "../support/world.js";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const INTERPRETERS = "/apis/config.karmada.io/v1alpha1/resourceinterpretercustomizations";
const GROUP = "rollout-test.example";

/** Nothing is where a Deployment has it, and the pod template is inside a field that is called `template`. */
export const BAKERY = {
  apiVersion: `${GROUP}/v1`,
  kind: "Bakery",
  plural: "bakeries",
  template: "spec.template.pod",
  replicas: "spec.size",
  status: { replicas: "pods.all", updated: "pods.fresh", available: "pods.ready", observedGeneration: "seen" },
};
const { apiVersion, kind, plural } = BAKERY;

export const bakeryPath = (namespace: string, name = "") =>
  `/apis/${apiVersion}/namespaces/${namespace}/${plural}${name && `/${name}`}`;

export function bakery(name: string, image = V1) {
  const pod = { metadata: { labels: { app: name } }, spec: { containers: [{ name: "main", image }] } };
  return { apiVersion, kind, metadata: { name }, spec: { size: 2, template: { oven: "hot", pod } } };
}

export const HEALTH = {
  healthInterpretation: {
    luaScript: `function InterpretHealth(object)
      return object.status ~= nil and object.status.pods.ready == object.spec.size
    end`,
  },
};

export const REFLECTION = {
  statusReflection: {
    luaScript: `function ReflectStatus(object)
      local status = object.status or {}
      status.generation = object.metadata.generation
      status.resourceTemplateGeneration = tonumber(object.metadata.annotations["resourcetemplate.karmada.io/generation"])
      return status
    end`,
  },
};

/** The CRD stays, as Kruise's do. */
export async function installBakeries({ fleet }: World) {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }];
  const spec = { group: GROUP, scope: "Namespaced", names: { kind, plural }, versions };
  const crd = { metadata: { name: `${plural}.${GROUP}` }, spec };
  const inMembers = fleet.members.map((member) => fleet.memberRequest(member, "POST", CRDS, crd));
  for (const answer of await Promise.all([fleet.request("POST", CRDS, crd), ...inMembers]))
    if (answer.status !== 409) bodyOf(answer);
  // The scheduler places a kind only in clusters that Karmada knows to serve it.
  const allServe = async () => {
    for (const { status } of bodyOf(await fleet.request("GET", pathOf("Cluster"))).items)
      if (!status.apiEnablements.some(({ groupVersion }: any) => groupVersion === apiVersion))
        throw new Error("the CRD is not served yet");
  };
  await vi.waitFor(allServe, { timeout: 90_000, interval: 500 });
}

/** Returns the way to replace the kind's interpreter, which goes with the test. */
export function interpreterIn({ fleet }: World) {
  const remove = () => fleet.request("DELETE", `${INTERPRETERS}/${plural}`);
  onTestFinished(async () => {
    await remove();
  });
  return async (customizations?: object) => {
    await remove();
    const header = { apiVersion: "config.karmada.io/v1alpha1", kind: "ResourceInterpreterCustomization" };
    const body = { ...header, metadata: { name: plural }, spec: { target: { apiVersion, kind }, customizations } };
    if (customizations) await vi.waitFor(async () => bodyOf(await fleet.request("POST", INTERPRETERS, body)), 10_000);
  };
}

const isReady = (pod: any) => pod.status?.conditions?.some((c: any) => c.type === "Ready" && c.status === "True");

/**
 * Surges by one pod, writes its generation as text and leaves out counts of 0. It does nothing in the clusters of
 * `stalled`. A change of `beat` changes each status, which has Karmada interpret it again.
 */
export function runBakeries({ fleet, ns }: World) {
  const knobs = { stalled: new Set<string>(), beat: 0 };
  let running = true;

  async function reconcile(member: string, { metadata: { name, uid, generation }, spec }: any) {
    const send = (method: string, path: string, body?: unknown) => fleet.memberRequest(member, method, path, body);
    const template = spec.template.pod;
    const batch = hash("sha1", JSON.stringify(template)).slice(0, 8);
    const { items } = bodyOf(await send("GET", `${pathOf("Pod", ns.name)}?labelSelector=app%3D${name}`));
    const pods: any[] = items.filter(({ metadata }: any) => !metadata.deletionTimestamp);
    const stale = pods.filter(({ metadata }) => metadata.labels.batch !== batch);
    const [fresh, ready] = [pods.length - stale.length, pods.filter(isReady).length];
    const counts = { all: pods.length || null, fresh: fresh || null, ready: ready || null };
    const status = { seen: String(generation), pods: counts, beat: knobs.beat };
    await send("PATCH", `${bakeryPath(ns.name, name)}/status`, { status });

    const spare = stale.find((pod) => !isReady(pod)) ?? (ready > spec.size ? stale[0] : undefined);
    if (spare) return send("DELETE", pathOf("Pod", ns.name, spare.metadata.name));
    if (fresh >= spec.size || pods.length > spec.size) return undefined;
    const metadata = {
      name: `${name}-${randomUUID().slice(0, 5)}`,
      labels: { ...template.metadata.labels, batch },
      annotations: template.metadata.annotations,
      ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
    };
    return send("POST", pathOf("Pod", ns.name), { metadata, spec: template.spec });
  }

  const loops = fleet.members.map(async (member) => {
    while (running) {
      const { items } = bodyOf(await fleet.memberRequest(member, "GET", bakeryPath(ns.name)));
      for (const object of knobs.stalled.has(member) ? [] : items) await reconcile(member, object);
      await sleep(200);
    }
  });
  onTestFinished(async () => {
    running = false;
    await Promise.all(loops);
  });
  return knobs;
}
