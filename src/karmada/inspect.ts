// Looks into a member through Karmada's cluster proxy: does it answer, and why is a pod of the release not ready?

import type { Inspection, Rollout } from "../rollout/model.js";
import { hasStatus } from "./client.js";
import type { ControlPlane } from "./control-plane.js";
import { isReady, type Look, lookInto, listerFor, type Lister } from "./member-pods.js";
import type { Pod } from "./objects.js";
import { redactorOf } from "./secrets.js";
import { type Recorder, unstick } from "./stuck-pods.js";

const HOPELESS = new Set([
  "ImagePullBackOff",
  "ErrImagePull",
  "InvalidImageName",
  "CrashLoopBackOff",
  "CreateContainerConfigError",
]);

interface KubeEvent {
  involvedObject: { name: string };
  reason: string;
  message?: string;
}

/** Without `record` it only looks. */
export async function inspect(
  plane: ControlPlane,
  rollout: Rollout,
  cluster: string,
  record?: Recorder,
): Promise<Omit<Inspection, "at"> & { pods?: string[] }> {
  let look: Look;
  try {
    look = await lookInto(plane, rollout, cluster);
  } catch (error) {
    // Karmada is too busy, which says nothing about the member.
    if (hasStatus(error, 429)) throw error;
    // A pull-mode member need not be reachable from the control plane at all.
    const isPull = plane.clusters.get("", cluster)?.spec?.syncMode === "Pull";
    const hasNoProxy = hasStatus(error, 401, 403, 404) || (hasStatus(error, 500) && /impersonat/i.test(error.message));
    return { reach: isPull || hasNoProxy ? "denied" : "unreachable" };
  }
  const { pods } = look;
  const hide = redactorOf(plane, rollout.workload, rollout.releases);
  const holdUp = look.isBehind
    ? "its controller has yet to act on the latest change"
    : await unstick(plane, rollout, cluster, look, record);
  if (holdUp) return { reach: "ok", problem: { text: holdUp, hopeless: false } };
  const unready = pods.filter((pod) => !isReady(pod));
  const problems = unready.flatMap((pod) => problemOf(pod) ?? []);
  const known = problems.find(({ hopeless }) => hopeless) ?? problems[0];
  if (known) return { reach: "ok", problem: { ...known, text: hide(known.text).slice(0, 300) } };
  if (unready.length === 0 && rollout.clusters[cluster]?.reachedAt !== undefined) {
    return { reach: "ok", pods: pods.map(({ metadata }) => metadata.name) };
  }

  const warning = await warningAbout(listerFor(plane, rollout, cluster), rollout, unready).catch(() => undefined);
  const text = warning ?? (unready[0] && `pod ${unready[0].metadata.name} is not ready yet`);
  return { reach: "ok", problem: text ? { text: hide(text).slice(0, 300), hopeless: false } : undefined };
}

function problemOf({ status = {} }: Pod): Inspection["problem"] {
  for (const { name, state, lastState, restartCount } of [
    ...(status.initContainerStatuses ?? []),
    ...(status.containerStatuses ?? []),
  ]) {
    const { reason = "", message } = state?.waiting ?? {};
    if (!HOPELESS.has(reason)) continue;
    const { reason: ending, exitCode } = lastState?.terminated ?? {};
    const crash = `${restartCount} restarts${ending ? `, last ${ending} with exit code ${exitCode}` : ""}`;
    const detail = reason === "CrashLoopBackOff" ? crash : message;
    return { text: `${reason} in container ${name}${detail ? ` (${detail})` : ""}`, hopeless: true };
  }
  const unscheduled = status.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  return unscheduled && { text: `a pod cannot be scheduled: ${unscheduled.message}`, hopeless: false };
}

async function warningAbout(list: Lister, { workload }: Rollout, pods: Pod[]): Promise<string | undefined> {
  const names = new Set(pods.map(({ metadata }) => metadata.name));
  const events = await list<KubeEvent>("Event", { fieldSelector: "type=Warning" });
  const event = events.findLast(({ involvedObject: { name }, reason }) =>
    names.size > 0 ? names.has(name) : reason === "FailedCreate" && `${name}-`.startsWith(`${workload.name}-`),
  );
  // A probe's or a hook's message goes on with the program's own output, which is not for the channel.
  const message = /Unhealthy|Hook/.test(event?.reason ?? "") ? event?.message?.split(/[:(]/)[0] : event?.message;
  return event && `${event.reason}: ${message}`;
}
