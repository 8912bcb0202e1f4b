import prettyMilliseconds from "pretty-ms";
import type { Change } from "./release.js";
import type { Target } from "./targets.js";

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

export function fieldWords({ field, workloads }: Change): string {
  return workloads ? `${field} (${listOf(workloads)})` : field;
}

export function changeWords(changes: Change[]): string {
  return listOf(changes.map((change) => `${fieldWords(change)} \`${change.to?.slice(0, 200) ?? "removed"}\``));
}

export function targetName(target: Target): string {
  return target.kind === "wave" ? `${target.percent}%` : target.kind;
}

/** For people, where `targetName` is for programs. */
export function targetWords(target: Target): string {
  if (target.kind === "canary" && target.full) return "preview";
  return { stable: "old version", promoted: "all pods updated" }[target.kind as string] ?? targetName(target);
}

export function stepName({ to, clusters }: { to: Target; clusters: string[] }, most?: number): string {
  const names = listOf(clusters, most);
  if (to.kind === "wave") return `Shift ${names} to ${to.percent}%`;
  return to.kind === "canary" ? `Start a ${targetWords(to)} in ${names}` : `Promote ${names}`;
}

export function namesIn(items: { name: string }[]): string[] {
  return items.map(({ name }) => name);
}

/** As a metric's label and in the names of checks' Jobs, both of which outlast an upgrade. */
export function publishedKind({ kind }: Target): string {
  return kind === "wave" ? "shifted" : kind;
}

/** Leaves out those that are empty. */
export function sentences(...all: (string | false | undefined)[]): string {
  return all.filter(Boolean).join(" ");
}
