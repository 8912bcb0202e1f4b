// What a run has to reach. Each goes by what the members did, not by what was tried.
import type { Ended } from "./actor.js";
import type { Way } from "./apps.js";

const ranIn = ({ seen, changed }: Ended, member: string) =>
  changed.every((each) => seen.ready.has(`${member} ${each}`));
const ran = (ended: Ended) => ["member1", "member2", "member3"].some((member) => ranIn(ended, member));

const OF_WAYS = {
  guard: ["held by a guard, then started", ran],
  steps: ["past the first configured step", (ended) => ranIn(ended, "member2")],
  several: ["of several workloads", (ended) => ran(ended) && ended.changed.length > 1],
  configMap: ["with a changed ConfigMap", ran],
  route: ["with requests divided by a route", ({ seen }) => seen.wasDivided],
} satisfies Record<Exclude<keyof Way, "by">, [string, (ended: Ended) => boolean]>;

const entries = Object.entries(OF_WAYS) as [keyof Way, [string, (ended: Ended) => boolean]][];

export const reachesItsFeatures = (ended: Ended) =>
  ran(ended) && entries.every(([key, [, reaches]]) => !ended.way[key] || reaches(ended));

/** For each feature: the rollouts that reached it, and the fewest that a run of so many faults must have. */
export function featuresIn(all: Ended[], faults: number) {
  const oneIn = (every: number) => Math.floor(faults / every);
  return [
    ...entries.flatMap(([key, [name, reaches]]) => {
      const reached = all.filter((ended) => ended.way[key] && reaches(ended));
      const ending = (kind: string) => ({
        name: `  and ${kind}`,
        of: name,
        count: reached.filter(({ outcome }) => outcome?.kind === kind).length,
        least: oneIn(1000),
      });
      return [{ name, count: reached.length, least: Math.max(1, oneIn(200)) }, ending("finalized"), ending("aborted")];
    }),
    {
      name: "whose pods never got ready",
      count: all.filter(({ release, seen }) => release.isBroken && seen.started.size > 0).length,
      least: oneIn(1000),
    },
  ];
}
