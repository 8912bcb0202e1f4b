// Stands in for the controllers that the sandbox's members lack. It works over their HTTP API.
import { hash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import type { Kind } from "../../src/sandbox/karmada/kinds.js";
import { bodyOf, pathOf } from "../support/fleet-api.js";
import type { World } from "../support/world.js";

const REVISION = "controller-revision-hash";
/** How many pods a workload has in a member. */
export const SIZE = 4;

export type Member = ReturnType<typeof memberOf>;

export function memberOf({ fleet, ns }: World, name: string) {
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

/**
 * For a StatefulSet or a DaemonSet: replaces pods from the last down to the partition. Returns the clusters whose
 * controller is to do nothing.
 */
export function runPodController(world: World, kind: Kind) {
  const stalled = new Set<string>();
  const templates = new Map<string, any>();
  const current = new Map<string, string>();
  const isDaemon = kind === "DaemonSet";

  control(world, kind, async (member, object) => {
    if (stalled.has(member.name)) return;
    const { name, uid, generation } = object.metadata;
    const { partition = 0, maxUnavailable = 1 } = settingsOf(object);
    const size = isDaemon ? 1 : object.spec.replicas;
    const ownerReferences = [{ apiVersion: "apps/v1", kind, name, uid, controller: true }];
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
      const metadata = { name: `${name}-${isDaemon ? randomUUID().slice(0, 5) : slot}`, labels, ownerReferences };
      await member.create("Pod", { metadata, spec: templates.get(revision).spec });
    }
    if (free.length > 0) return;
    const outdated = pods.filter((pod) => !updated.includes(pod) && slotOf(pod) >= partition);
    // A StatefulSet does nothing while any pod is unready. A DaemonSet replaces such a pod first.
    const broken = isDaemon ? outdated.filter((pod) => !isReady(pod)) : [];
    // It never surges, so it takes one pod away even where it may take none.
    const room = Math.max(0, (maxUnavailable || 1) - (size - ready));
    for (const pod of broken.length > 0 ? broken : outdated.slice(0, room)) await member.remove("Pod", pod);
  });
  return stalled;
}

/**
 * For Kruise's kinds: reports each spec as carried out, and makes no pod. That is enough for what the bot refuses and
 * requests. Returns the clusters that are to report nothing.
 */
export function reportDone(world: World, kind: Kind) {
  const stalled = new Set<string>();
  control(world, kind, async (member, object) => {
    const observedGeneration = object.metadata.generation;
    if (stalled.has(member.name) || object.status?.observedGeneration === observedGeneration) return;
    const updated = SIZE - (Number(settingsOf(object).partition) || 0);
    const counts =
      kind === "SidecarSet"
        ? { matchedPods: SIZE, updatedPods: updated, readyPods: SIZE }
        : kind === "AdvancedDaemonSet"
          ? {
              desiredNumberScheduled: SIZE,
              currentNumberScheduled: SIZE,
              updatedNumberScheduled: updated,
              numberAvailable: SIZE,
            }
          : { replicas: SIZE, updatedReplicas: updated, availableReplicas: SIZE };
    await member.report(kind, object, { observedGeneration, ...counts });
  });
  return stalled;
}
