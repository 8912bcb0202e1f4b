// Stands in for the controllers that a member lacks: Kruise's, and in the sandbox also those of StatefulSets and
// DaemonSets. It works over the members' HTTP API, so the sandbox and a real fleet are alike to it.
import { hash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import type { Kind } from "../../src/sandbox/karmada/kinds.js";
import { bodyOf, pathOf } from "../support/fleet-api.js";
import type { World } from "../support/world.js";

const REVISION = "controller-revision-hash";
/** How many nodes an Advanced DaemonSet finds, and how many pods a SidecarSet matches. */
export const SIZE = 4;

export type Member = ReturnType<typeof memberOf>;

function memberOf({ fleet, ns }: World, name: string) {
  const send = async (method: string, path: string, body?: unknown) => {
    const answer = await fleet.memberRequest(name, method, path, body);
    return [404, 409].includes(answer.status) ? undefined : bodyOf(answer);
  };
  const at = (kind: Kind, { metadata }: any) => pathOf(kind, ns.name, metadata.name);
  return {
    name,
    list: async (kind: Kind): Promise<any[]> => (await send("GET", pathOf(kind, ns.name)))?.items ?? [],
    create: (kind: Kind, object: object) => send("POST", pathOf(kind, ns.name), object),
    patch: (kind: Kind, object: any, patch: object) => send("PATCH", at(kind, object), patch),
    report: (kind: Kind, object: any, status: object) => send("PATCH", `${at(kind, object)}/status`, { status }),
    remove: (kind: Kind, object: any) => send("DELETE", at(kind, object)),
  };
}

/** Calls `step` for each object of the kind in each member, over and over until the test ends. */
export function control(world: World, kind: Kind, step: (member: Member, object: any) => Promise<unknown>) {
  let running = true;
  const loops = world.fleet.members.map(async (name) => {
    const member = memberOf(world, name);
    while (running) {
      for (const object of await member.list(kind)) await step(member, object);
      await sleep(world.fleet.sandbox ? 25 : 200);
    }
  });
  onTestFinished(async () => {
    running = false;
    await Promise.all(loops);
  });
}

const isReady = (pod: any) => pod.status?.conditions?.some((c: any) => c.type === "Ready" && c.status === "True");
const settingsOf = ({ spec }: any) => ({ ...spec.updateStrategy, ...spec.updateStrategy?.rollingUpdate });
const slotOf = (pod: any) => Number(pod.metadata.labels.slot);

/** Replaces pods from the last down to the partition. Returns the clusters whose controller is to do nothing. */
export function runPodController(world: World, kind: Kind) {
  const stalled = new Set<string>();
  const templates = new Map<string, any>();
  const current = new Map<string, string>();
  const [isOrdered, isDaemon] = [kind.endsWith("StatefulSet"), kind.endsWith("DaemonSet")];

  control(world, kind, async (member, object) => {
    if (stalled.has(member.name)) return;
    const { name, uid, generation } = object.metadata;
    const { partition = 0, maxUnavailable = 1 } = settingsOf(object);
    const size = { DaemonSet: 1, AdvancedDaemonSet: SIZE }[kind as string] ?? object.spec.replicas;
    const apiVersion = pathOf(kind).split("/").slice(2, 4).join("/");
    const ownerReferences = [{ apiVersion, kind: kind.replace("Advanced", ""), name, uid, controller: true }];
    const update = `${name}-${hash("sha1", JSON.stringify(object.spec.template)).slice(0, 10)}`;
    templates.set(update, object.spec.template);
    const labelsOf = (revision: string) => ({ ...templates.get(revision).metadata.labels, [REVISION]: revision });
    if (isDaemon && object.status?.observedGeneration !== generation) {
      const metadata = { name: update, labels: labelsOf(update), ownerReferences };
      await member.create("ControllerRevision", { metadata, data: {}, revision: generation });
      await member.patch("ControllerRevision", { metadata }, { revision: generation });
    }

    const pods = (await member.list("Pod")).sort((a, b) => slotOf(b) - slotOf(a));
    const updated = pods.filter((pod) => pod.metadata.labels[REVISION] === update);
    const ready = pods.filter(isReady).length;
    if (updated.length === pods.length && ready === pods.length) current.set(member.name, update);
    const daemonStatus = {
      desiredNumberScheduled: size,
      currentNumberScheduled: pods.length,
      updatedNumberScheduled: updated.length,
      numberReady: ready,
      numberAvailable: ready,
      numberMisscheduled: 0,
    };
    const status = {
      replicas: pods.length,
      updatedReplicas: updated.length,
      readyReplicas: ready,
      availableReplicas: ready,
      updatedReadyReplicas: updated.filter(isReady).length,
      currentReplicas: pods.length - updated.length,
      updateRevision: update,
    };
    await member.report(kind, object, { observedGeneration: generation, ...(isDaemon ? daemonStatus : status) });

    const free = Array.from({ length: size }, (_, slot) => slot).filter(
      (slot) => !pods.some((pod) => slotOf(pod) === slot),
    );
    for (const slot of free) {
      const revision = slot < partition ? current.get(member.name)! : update;
      const labels = { ...labelsOf(revision), slot: String(slot) };
      const metadata = { name: `${name}-${isOrdered ? slot : randomUUID().slice(0, 5)}`, labels, ownerReferences };
      await member.create("Pod", { metadata, spec: templates.get(revision).spec });
    }
    if (free.length > 0) return;
    const outdated = pods.filter((pod) => !updated.includes(pod) && slotOf(pod) >= partition);
    // A StatefulSet does nothing while any pod is unready. The others replace such a pod first.
    const broken = isOrdered ? [] : outdated.filter((pod) => !isReady(pod));
    // It never surges, so it takes one pod away even where it may take none.
    const room = Math.max(0, (maxUnavailable || 1) - (size - ready));
    for (const pod of broken.length > 0 ? broken : outdated.slice(0, room)) await member.remove("Pod", pod);
  });
  return stalled;
}

/** Makes the pods that the SidecarSet matches, with the sidecar first, and changes its image in place. */
export function runSidecarController(world: World, name: string) {
  const stalled = new Set<string>();
  const restarting = new Set<string>();
  control(world, "SidecarSet", async (member, object) => {
    if (object.metadata.name !== name || stalled.has(member.name)) return;
    const [sidecar] = object.spec.containers;
    const pods = await member.list("Pod");
    if (pods.length < SIZE) {
      const containers = [sidecar, { name: "app", image: "registry.example/shop/app:v1" }];
      const metadata = { name: `app-${pods.length}`, labels: object.spec.selector.matchLabels };
      return member.create("Pod", { metadata, spec: { containers } });
    }
    const outdated = pods.filter((pod) => pod.spec.containers[0].image !== sidecar.image);
    await member.report("SidecarSet", object, {
      observedGeneration: object.metadata.generation,
      matchedPods: SIZE,
      updatedPods: SIZE - outdated.length,
      readyPods: pods.filter(isReady).length,
    });

    const setReady = (pod: any, status: string) =>
      member.report("Pod", pod, { conditions: [{ type: "Ready", status }] });
    const restarted = pods.find(({ metadata }) => restarting.delete(metadata.uid));
    if (restarted) return setReady(restarted, sidecar.image.includes("missing") ? "False" : "True");
    const pod = pods.every(isReady)
      ? outdated[settingsOf(object).partition ?? 0]
      : outdated.find((each) => !isReady(each));
    if (!pod) return;
    await setReady(pod, "False");
    await member.patch("Pod", pod, [{ op: "replace", path: "/spec/containers/0/image", value: sidecar.image }]);
    restarting.add(pod.metadata.uid);
  });
  return stalled;
}
