// The last lines that a pod has logged, from the container that is in trouble.
import { createInterface } from "node:readline";
import { pathOf } from "../../kube/kinds.js";
import type { ContainerStatus, Pod } from "../../kube/types.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { proxied } from "../names.js";
import { containersIn } from "./pods.js";

const LINES = 40;
const TIMEOUT_MS = 5000;
/** Only a line that is longer than this is cut before it is redacted. */
const LONGEST_LINE = 20_000;

function hasFailed({ state, ready, restartCount = 0 }: ContainerStatus): boolean {
  if (state?.terminated) return state.terminated.exitCode !== 0;
  // Every container waits with this reason while an init container before it is not through.
  return state?.waiting ? state.waiting.reason !== "PodInitializing" : !ready && restartCount > 0;
}

function containerToRead(pod: Pod): ContainerStatus | undefined {
  const { containerStatuses = [] } = pod.status ?? {};
  const all = containersIn(pod);
  return (
    all.find(hasFailed) ??
    all.find(({ state, ready }) => state?.running && !ready) ??
    containerStatuses.find(({ restartCount }) => restartCount) ??
    containerStatuses[0]
  );
}

export async function readLog(
  { client }: ControlPlane,
  cluster: string,
  namespace: string,
  pod: Pod,
): Promise<{ title: string; text: string }> {
  const container = containerToRead(pod);
  // A container that runs again says nothing of why it ended.
  const previous = container?.state?.running !== undefined && container.lastState?.terminated !== undefined;
  // `limitBytes` would keep the oldest of these lines.
  const query = new URLSearchParams({
    tailLines: String(LINES),
    ...(container && { container: container.name }),
    ...(previous && { previous: "true" }),
  });
  const path = proxied(cluster, `${pathOf("Pod", namespace, pod.metadata.name)}/log?${query.toString()}`);
  const input = await client.open({ path, headers: { accept: "*/*" } }, AbortSignal.timeout(TIMEOUT_MS));
  const lines: string[] = [];
  for await (const line of createInterface({ input })) lines.push(line.slice(0, LONGEST_LINE));
  const of = container ? `container ${container.name} of ` : "";
  return {
    title: `${of}${pod.metadata.name} in ${cluster}${previous ? ", before its restart" : ""}`,
    text: lines.join("\n"),
  };
}
