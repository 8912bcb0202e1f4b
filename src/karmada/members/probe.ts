// Looks into a member through Karmada's cluster proxy: does it answer, and why is a pod of the release not ready?

import { hasStatus } from "../../kube/client.js";
import type { ContainerStatus, Pod } from "../../kube/types.js";
import type { Probe, Restarts } from "../../planner/model/cluster-status.js";
import type { Rollout } from "../../planner/model/rollout.js";
import { count } from "../../planner/model/words.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { namesOf } from "../names.js";
import { redactorOf } from "../observe/secrets.js";
import { endedByUpdate, isUpdatingInPlace } from "../workloads/in-place.js";
import {
  containersIn,
  hasNoProxy,
  isReady,
  listerFor,
  type ListInMember,
  probedIn,
  probePods,
  type ProbeResult,
} from "./pods.js";
import { type Recorder, unstick } from "./stuck-pods.js";

const TERMINAL_REASONS = new Set([
  "ImagePullBackOff",
  "ErrImagePull",
  "InvalidImageName",
  "CrashLoopBackOff",
  "CreateContainerConfigError",
]);

/** A member's timestamps are in whole seconds, by its own clock. */
const CLOCK_SKEW = 2000;

interface KubeEvent {
  involvedObject: { name: string };
  reason: string;
  message?: string;
}

type Seen = Omit<Probe, "at"> & { pods?: string[]; oldPods?: string[] };

/** Without `record` it only looks. Of several workloads it tells the worst, and whose that is. */
export async function probe(plane: ControlPlane, rollout: Rollout, cluster: string, record?: Recorder): Promise<Seen> {
  const isReached = rollout.status.clusters[cluster]?.reachedAt !== undefined;
  const all = await Promise.all(
    probedIn(plane, rollout, cluster).map(async (own) => {
      const seen = await probeWorkload(plane, own, cluster, isReached, record);
      for (const about of rollout.workloads ? [seen.problem, seen.restarts] : [])
        if (about) about.text = `${own.workload.name}: ${about.text}`;
      return seen;
    }),
  );
  const [problems, restarts] = [
    all.flatMap(({ problem }) => problem ?? []),
    all.flatMap(({ restarts }) => restarts ?? []),
  ];
  const names = (key: "pods" | "oldPods"): string[] | undefined =>
    all.some((seen) => seen[key]) && all.every(({ pods }) => pods) ? all.flatMap((seen) => seen[key] ?? []) : undefined;
  return {
    ...all[0],
    reach: (["unreachable", "denied"] as const).find((reach) => all.some((seen) => seen.reach === reach)) ?? "ok",
    problem: problems.find(({ terminal }) => terminal) ?? problems[0],
    restarts: restarts.toSorted((a, b) => b.count - a.count)[0],
    pods: names("pods"),
    oldPods: names("oldPods"),
  };
}

async function probeWorkload(
  plane: ControlPlane,
  rollout: Rollout,
  cluster: string,
  isReached: boolean,
  record: Recorder | undefined,
): Promise<Seen> {
  let found: ProbeResult;
  try {
    found = await probePods(plane, rollout, cluster);
  } catch (error) {
    // Karmada is too busy, which says nothing about the member.
    if (hasStatus(error, 429)) throw error;
    return { reach: hasNoProxy(plane, cluster, error) ? "denied" : "unreachable" };
  }
  const { pods } = found;
  const hide = redactorOf(plane, rollout.workload, rollout.spec.releases);
  const holdUp = found.isBehind
    ? "its controller has yet to act on the latest change"
    : await unstick(plane, rollout, cluster, found, record);
  if (holdUp) return { reach: "ok", problem: { text: holdUp, terminal: false } };
  const unready = pods.filter((pod) => !isReady(pod) || isUpdatingInPlace(pod));
  const problems = unready.flatMap((pod) => problemOf(pod) ?? []);
  const known = problems.find(({ terminal }) => terminal) ?? problems[0];
  const seen = { reach: "ok" as const, restarts: restartsOf(rollout, pods) };
  if (known) return { ...seen, problem: { ...known, text: hide(known.text).slice(0, 300) } };
  const names = (some?: Pod[]): string[] | undefined => some?.map(({ metadata }) => metadata.name);
  if (unready.length === 0 && isReached) return { ...seen, pods: names(pods), oldPods: names(found.stable) };

  const warning = await warningAbout(listerFor(plane, rollout, cluster), rollout, unready).catch(() => undefined);
  const text = warning ?? (unready[0] && `pod ${unready[0].metadata.name} is not ready yet`);
  return { ...seen, problem: text ? { text: hide(text).slice(0, 300), terminal: false } : undefined };
}

function lastExitOf({ state, lastState }: ContainerStatus): string {
  const { reason, exitCode } = state?.terminated ?? lastState?.terminated ?? {};
  return reason ? `, last ${reason} with exit code ${exitCode}` : "";
}

function restartsOf({ createdAt, workload }: Rollout, pods: Pod[]): Restarts | undefined {
  const endedAt = ({ state, lastState }: ContainerStatus): number | undefined =>
    Date.parse((lastState?.terminated ?? state?.terminated)?.finishedAt ?? "") || undefined;
  const hasCrashed = (pod: Pod, container: ContainerStatus): boolean =>
    !endedByUpdate(pod, container) &&
    (Boolean(container.restartCount) || Boolean(container.state?.terminated?.exitCode)) &&
    (endedAt(container) ?? Infinity) > createdAt - CLOCK_SKEW;
  const [worst] = pods
    .flatMap((pod) =>
      containersIn(pod)
        .filter((container) => hasCrashed(pod, container))
        .map((container) => ({ pod, container })),
    )
    .sort((a, b) => (b.container.restartCount ?? 0) - (a.container.restartCount ?? 0));
  if (!worst) return undefined;
  const { name, restartCount = 0 } = worst.container;
  const isDown = (pod: Pod): boolean =>
    !isReady(pod) && containersIn(pod).some((each) => !each.ready && hasCrashed(pod, each));
  return {
    count: restartCount,
    text: `container ${name} has crashed (${count(restartCount, "restart")}${lastExitOf(worst.container)})`,
    at: endedAt(worst.container),
    down: pods.filter(isDown).length,
    inPlace:
      workload.kind !== "Deployment" && Date.parse(worst.pod.metadata.creationTimestamp ?? "") < createdAt - CLOCK_SKEW,
    afterUpdate: endedByUpdate(worst.pod, worst.container) === false || undefined,
  };
}

export function problemOf(pod: Pod): Probe["problem"] {
  for (const container of containersIn(pod)) {
    const { name, state, restartCount } = container;
    const { reason = "", message } = state?.waiting ?? {};
    if (!TERMINAL_REASONS.has(reason)) continue;
    const detail = reason === "CrashLoopBackOff" ? `${restartCount} restarts${lastExitOf(container)}` : message;
    return { text: `${reason} in container ${name}${detail ? ` (${detail})` : ""}`, terminal: true };
  }
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  return unscheduled && { text: `a pod cannot be scheduled: ${unscheduled.message}`, terminal: false };
}

async function warningAbout(list: ListInMember, rollout: Rollout, pods: Pod[]): Promise<string | undefined> {
  const owners = [rollout.workload.name, namesOf(rollout).canary];
  // A Deployment's pods are made by a ReplicaSet, which has a hash after its name.
  const isOurs = (name: string): boolean =>
    owners.includes(rollout.workload.kind === "Deployment" ? name.replace(/-[^-]+$/, "") : name);
  const names = new Set(pods.map(({ metadata }) => metadata.name));
  const events = await list<KubeEvent>("Event", { fieldSelector: "type=Warning" });
  const event = events.findLast(({ involvedObject: { name }, reason }) =>
    names.size > 0 ? names.has(name) : reason === "FailedCreate" && isOurs(name),
  );
  // A probe's or a hook's message goes on with the program's own output, which is not for the channel.
  const message = /Unhealthy|Hook/.test(event?.reason ?? "") ? event?.message?.split(/[:(]/)[0] : event?.message;
  return event && `${event.reason}: ${message}`;
}
