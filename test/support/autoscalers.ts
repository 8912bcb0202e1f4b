import { expect } from "vitest";
import { pathOf } from "./fleet-api.js";
import { APP } from "./fleet-objects.js";
import type { World } from "./world.js";

export const RETAIN_REPLICAS = { "resourcetemplate.karmada.io/retain-replicas": "true" };

export const autoscalerOf = (kind: "HorizontalPodAutoscaler" | "FederatedHPA") => ({
  apiVersion: kind === "FederatedHPA" ? "autoscaling.karmada.io/v1alpha1" : "autoscaling/v2",
  kind,
  metadata: { name: "auto" },
  spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: APP }, maxReplicas: 20 },
});

/** As the member's HPA would. */
export async function scaleInMember({ fleet, ns }: World, member: string, replicas: number) {
  await fleet.memberRequest(member, "PATCH", pathOf("Deployment", ns.name, APP), { spec: { replicas } });
  await expect.poll(() => ns.pods(member).filter(({ labels }) => !labels["rollout-bot/copy"]).length).toBe(replicas);
}

/** Watches every version of the bot's policy for the stable workload, and tells which counts those have set. */
export async function countsWritten({ fleet, ns }: World) {
  const watch = await fleet.watch(
    `${pathOf("OverridePolicy", ns.name)}?watch=true&resourceVersion=0&timeoutSeconds=3600`,
  );
  return () => {
    expect(watch.events.filter(({ type }) => type === "ERROR")).toEqual([]);
    const policies = watch.events.flatMap(({ object }) =>
      object.spec.resourceSelectors[0].name === APP ? object : [],
    );
    expect([watch.open, policies.length > 0]).toEqual([true, true]);
    return policies
      .flatMap(({ spec }) => spec.overrideRules ?? [])
      .flatMap(({ overriders }) => overriders.plaintext ?? [])
      .flatMap(({ path, value }) => (path === "/spec/replicas" ? [value] : []));
  };
}
