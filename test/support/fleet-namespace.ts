import { randomUUID } from "node:crypto";
import { expect, vi } from "vitest";
import { isNamespaced, kindOf, type Kind } from "../../src/sandbox/karmada/kinds.js";
import { bodyOf, pathOf, type Api } from "./fleet-api.js";
import { followPods, type Sighting } from "./fleet-pods.js";

export type TestNamespace = Awaited<ReturnType<typeof openNamespace>>;

/** Cluster-scoped kinds work here too, under their plain names. */
export async function openNamespace(request: Api["request"], members: Map<string, Api>, settleMs: number) {
  const name = `rollout-test-${randomUUID().slice(0, 8)}`;
  bodyOf(await request("POST", pathOf("Namespace"), { apiVersion: "v1", kind: "Namespace", metadata: { name } }));
  const followed = new Map(
    await Promise.all([...members].map(async ([member, api]) => [member, await followPods(api, name)] as const)),
  );
  const pods = (member: string) => followed.get(member)!.current();

  /** Undefined if there is none. */
  async function get(kind: Kind, objectName: string) {
    const answer = await request("GET", pathOf(kind, name, objectName));
    return answer.status === 404 ? undefined : bodyOf(answer);
  }

  /** For `Work`, those in any cluster that carry an object of this namespace. */
  async function list(kind: Kind): Promise<any[]> {
    const { items } = bodyOf(await request("GET", pathOf(kind, kind === "Work" ? undefined : name)));
    return items.filter(
      ({ metadata }: any) => kind !== "Work" || metadata.annotations?.["resourcebinding.karmada.io/namespace"] === name,
    );
  }

  async function applyOne(object: any) {
    const kind = kindOf(object);
    const metadata = { ...object.metadata, namespace: isNamespaced(kind) ? name : undefined };
    for (let attempt = 1; ; attempt++) {
      const old = (await get(kind, metadata.name))?.metadata;
      // As with kubectl apply, the marks that Karmada has put on the object stay.
      const kept = (field: string) => ({
        ...Object.fromEntries(Object.entries(old[field] ?? {}).filter(([key]) => key.includes("policy.karmada.io/"))),
        ...metadata[field],
      });
      const answer = old
        ? await request("PUT", pathOf(kind, name, metadata.name), {
            ...object,
            metadata: {
              ...metadata,
              resourceVersion: old.resourceVersion,
              labels: kept("labels"),
              annotations: kept("annotations"),
            },
          })
        : await request("POST", pathOf(kind, name), { ...object, metadata });
      if (answer.status !== 409 || attempt === 10) return bodyOf(answer);
    }
  }

  async function checkSettled() {
    const [deployments, bindings] = await Promise.all([list("Deployment"), list("ResourceBinding")]);
    const wanted = new Map([...members.keys()].map((member) => [member, 0]));
    for (const { metadata, spec } of deployments) {
      const binding = bindings.find((candidate) => candidate.spec.resource.uid === metadata.uid);
      expect(binding?.status?.schedulerObservedGeneration, `${metadata.name} is scheduled`).toBe(
        binding?.metadata.generation ?? 1,
      );
      expect(binding.spec.replicas ?? 0, `replicas in the binding of ${metadata.name}`).toBe(spec.replicas);
      if (binding.spec.suspension?.dispatching) continue;
      for (const { name: member, replicas = 0 } of binding.spec.clusters ?? []) {
        const status = binding.status.aggregatedStatus?.find((item: any) => item.clusterName === member)?.status ?? {};
        const where = `${metadata.name} in ${member}`;
        expect(status.resourceTemplateGeneration ?? 0, `generation of ${where}`).toBeGreaterThanOrEqual(
          metadata.generation,
        );
        expect(status.observedGeneration, `observed generation of ${where}`).toBe(status.generation);
        // A paused template runs only what an override makes of it.
        const count = spec.paused ? (status.replicas ?? 0) : replicas;
        const counts = [status.replicas ?? 0, status.updatedReplicas ?? 0, status.availableReplicas ?? 0];
        expect(counts, `all, updated and available pods of ${where}`).toEqual([count, count, count]);
        wanted.set(member, wanted.get(member)! + count);
      }
    }
    for (const [member, count] of wanted) {
      expect(
        pods(member).map(({ ready }) => ready),
        `ready pods in ${member}`,
      ).toEqual(Array(count).fill(true));
    }
  }

  return {
    name,
    get,
    list,
    /** The member's pods at this moment, terminating ones left out. */
    pods,
    /** Creates or replaces, in the given order. */
    async apply(objects: object | object[]) {
      for (const object of [objects].flat()) await applyOne(object);
    },
    async patch(kind: Kind, objectName: string, mergePatch: object) {
      return bodyOf(await request("PATCH", pathOf(kind, name, objectName), mergePatch));
    },
    async remove(kind: Kind, objectName: string) {
      bodyOf(await request("DELETE", pathOf(kind, name, objectName)));
    },
    /**
     * Waits until each member runs exactly the ready pods that the bindings schedule, from the current templates.
     * It cannot tell that an override is still on its way.
     */
    settled: () => vi.waitFor(checkSettled, { timeout: settleMs, interval: 25 }),
    /** The same as one look, which works outside vitest too. */
    isSettled: () =>
      checkSettled().then(
        () => true,
        () => false,
      ),
    /** Records from now on what the members' own pod watches show. */
    witness() {
      const recordings = [...followed].map(([member, follower]) => [member, follower.record()] as const);
      return {
        report: (): Record<string, Sighting> =>
          Object.fromEntries(recordings.map(([member, seen]) => [member, seen()])),
      };
    },
  };
}
