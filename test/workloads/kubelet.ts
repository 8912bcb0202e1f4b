// What a kubelet does when a pod's image changes in place. The simulated nodes only ever start a pod once.
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { expect, onTestFinished } from "vitest";
import { pathOf } from "../support/fleet-api.js";
import type { World } from "../support/world.js";

const START_MS = 1000;

/** The container's status one step later. */
function next(status: any, image: string) {
  const now = new Date().toISOString();
  const { running, terminated, waiting } = status.state;
  if (running && status.image !== image) {
    // As a process ends that does not handle SIGTERM.
    const ended = { exitCode: 143, reason: "Error", startedAt: running.startedAt, finishedAt: now };
    return { ...status, ready: false, state: { terminated: ended } };
  }
  if (!terminated && !(waiting?.reason === "ImagePullBackOff" && status.image !== image)) return status;
  const lastState = terminated ? { terminated } : status.lastState;
  if (image.includes("missing"))
    return { ...status, image, lastState, state: { waiting: { reason: "ImagePullBackOff" } } };
  const restartCount = status.restartCount + (lastState?.terminated ? 1 : 0);
  return {
    ...status,
    image,
    imageID: image,
    ready: true,
    restartCount,
    lastState,
    state: { running: { startedAt: now } },
  };
}

/** Nothing where the pod's status is right as it is. */
function nextStatus({ spec, status }: any) {
  if (!status.containerStatuses) return undefined;
  const containerStatuses = status.containerStatuses.map((each: any) =>
    next(each, spec.containers.find(({ name }: any) => name === each.name).image),
  );
  const conditionOf = (wanted: string) => status.conditions.find(({ type }: any) => type === wanted)?.status;
  const isReady =
    containerStatuses.every(({ ready }: any) => ready) &&
    (spec.readinessGates ?? []).every(({ conditionType }: any) => conditionOf(conditionType) !== "False");
  const ready = { type: "Ready", status: isReady ? "True" : "False", lastTransitionTime: new Date().toISOString() };
  if (ready.status === conditionOf("Ready"))
    return isDeepStrictEqual(containerStatuses, status.containerStatuses) ? undefined : { containerStatuses };
  const conditions = [...status.conditions.filter(({ type }: any) => type !== "Ready"), ready];
  return { containerStatuses, conditions, ...(isReady && { phase: "Running" }) };
}

/** Restarts each container whose image has changed, and heeds readiness gates, until the test ends. */
export async function restartInPlace({ fleet, ns }: World, member: string) {
  const watch = await fleet.memberWatch(
    member,
    `${pathOf("Pod", ns.name)}?watch=true&resourceVersion=0&timeoutSeconds=3600`,
  );
  async function report(pod: any) {
    if (pod.status.containerStatuses?.some(({ state }: any) => state.terminated)) await sleep(START_MS);
    const status = nextStatus(pod);
    if (!status) return;
    const { name, resourceVersion } = pod.metadata;
    const path = `${pathOf("Pod", ns.name, name)}/status`;
    const answer = await fleet.memberRequest(member, "PATCH", path, { metadata: { resourceVersion }, status });
    // After a conflict, the watch brings the pod again.
    expect([200, 404, 409], answer.body.message).toContain(answer.status);
  }
  const reports: Promise<void>[] = [];
  watch.onEvent = ({ type, object }) => ["ADDED", "MODIFIED"].includes(type) && reports.push(report(object));
  onTestFinished(async () => {
    watch.onEvent = () => {};
    expect(watch.open, "the watch on the pods").toBe(true);
    await Promise.all(reports);
  });
}
