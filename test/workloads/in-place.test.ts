// How the bot tells an update in place from a fault. `test/lab/kruise.lab.ts` has the same on Kruise's manager.
import { describe, expect, it } from "vitest";
import { endedByUpdate } from "../../src/karmada/workloads/in-place.js";
import { advancedStatefulSet } from "../../src/karmada/workloads/stateful-set.js";

const at = (second: number) => `2026-01-01T00:00:${second}Z`;
const lastContainerStatuses = { main: { imageID: "sha256:1" } };
const OWN = {
  "apps.kruise.io/inplace-update-state": JSON.stringify({ updateTimestamp: at(30), lastContainerStatuses }),
};
const OF_SIDECAR = {
  "kruise.io/sidecarset-inplace-update-state": JSON.stringify({
    log: { updateTimestamp: at(10), lastContainerStatuses },
  }),
  "kruise.io/sidecarset-hash": JSON.stringify({ other: { updateTimestamp: at(50) }, log: { updateTimestamp: at(30) } }),
};

describe.each([
  ["a workload's container", OWN],
  ["a sidecar", OF_SIDECAR],
])("the end of %s", (_, annotations) => {
  const pod = { metadata: { name: "pod", annotations } };
  const run = (second: number) => ({ terminated: { startedAt: at(second), finishedAt: at(45) } });

  it("is the update's if it ran before the latest one, and a crash if it started afterwards", () => {
    expect(endedByUpdate(pod, { name: "main", lastState: run(20) })).toBe(true);
    expect(endedByUpdate(pod, { name: "main", lastState: run(31) })).toBe(false);
    expect(endedByUpdate(pod, { name: "main", lastState: run(20), state: run(31) })).toBe(false);
  });

  it("is not put down to the update of another container, or to an annotation that cannot be read", () => {
    const garbled = Object.fromEntries(Object.keys(annotations).map((key) => [key, "{"]));
    const container = { name: "main", lastState: run(20) };
    expect(endedByUpdate(pod, { ...container, name: "other" })).toBeUndefined();
    expect(endedByUpdate({ metadata: { name: "pod", annotations: garbled } }, container)).toBeUndefined();
  });
});

it.each([
  ["is not stuck while only Kruise's closed gate makes it unready", "False", true, false],
  ["is stuck where its update in place has left a container unready", "False", false, true],
  ["is stuck where something else makes it unready", "True", true, true],
])("an Advanced StatefulSet's outdated pod %s", (_, gate, ready, isStuck) => {
  const status = {
    conditions: [{ type: "InPlaceUpdateReady", status: gate }],
    containerStatuses: [{ name: "main", ready }],
  };
  expect(advancedStatefulSet.waitsFor?.({ metadata: { name: "db-1" }, status }, { spec: {} } as any)).toBe(isStuck);
});
