import prettyMilliseconds from "pretty-ms";
import type { Change, Rollout, Stage, Step } from "./model.js";

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

export function listOf(names: string[], most = 5): string {
  return names.length > most
    ? `${names.slice(0, most - 1).join(", ")} and ${names.length - most + 1} more`
    : names.join(", ");
}

export function duration(milliseconds: number): string {
  return milliseconds === 0 ? "0s" : prettyMilliseconds(milliseconds, { unitCount: 2, secondsDecimalDigits: 0 });
}

export function changeWords(changes: Change[]): string {
  return listOf(changes.map(({ field, to }) => `${field} \`${to?.slice(0, 200) ?? "removed"}\``));
}

export function evictionNote({ workload }: Rollout): string {
  const binding = `resourcebinding/${workload.name}-${workload.kind.replace(/^Advanced/, "").toLowerCase()}`;
  const patch = `kubectl -n ${workload.namespace} patch ${binding} --type merge -p '{"spec":{"gracefulEvictionTasks":null}}'`;
  return `Karmada is evicting the app there and sends it no change, so the release's pods stay until that is over. To remove the app there now, run \`${patch}\``;
}

export function stageName(stage: Stage): string {
  return stage.kind === "shifted" ? `${stage.percent}%` : stage.kind;
}

/** For people, where `stageName` is for programs. */
export function stageWords(stage: Stage): string {
  return { stable: "old version", promoted: "all pods updated" }[stage.kind as string] ?? stageName(stage);
}

export function stepName({ to, clusters }: Step, most?: number): string {
  const names = listOf(clusters, most);
  if (to.kind === "shifted") return `Shift ${names} to ${to.percent}%`;
  return to.kind === "canary" ? `Start a canary in ${names}` : `Promote ${names}`;
}
