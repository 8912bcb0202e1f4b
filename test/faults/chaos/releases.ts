// What an app rolls out next, and how.
import { MEMBERS } from "../../support/world.js";
import { type Revision, SIZES, type Way } from "./apps.js";

interface Strategy {
  command: string;
  clusters: string[];
  /** A canary pod comes on top of the surge. */
  hasCanary?: true;
}

const ROLLING: Strategy = { command: "rolling member1,member2", clusters: ["member1", "member2"] };
const BESIDE_OLD_PODS: Strategy[] = [
  { command: "canary member1", clusters: ["member1"], hasCanary: true },
  { command: "wave member2,member3 25,50", clusters: ["member2", "member3"] },
  { command: "wave all 50,100", clusters: MEMBERS },
];
const BLUE_GREEN: Strategy = { command: "bluegreen member3", clusters: ["member3"] };
const ON_STEPS: Strategy = { command: "start", clusters: ["member1", "member2"], hasCanary: true };
const BY_DEFAULT: Strategy = { command: "start", clusters: ["member1"], hasCanary: true };

export type Release = ReturnType<typeof nextRelease>;

/** The first is sound, changes all that it can and is waited for, so that a short run reaches every feature. */
export function nextRelease(way: Way, stable: Revision, number: number, isFirst: boolean, random: () => number) {
  const chance = (probability: number) => random() < probability && !isFirst;
  const typed = [...BESIDE_OLD_PODS, ...(isFirst ? [] : [ROLLING]), ...(way.route && !way.several ? [BLUE_GREEN] : [])];
  const isStarted = way.by === "button" || way.by === "itself";
  const strategy = way.steps ? ON_STEPS : isStarted ? BY_DEFAULT : typed[Math.floor(random() * typed.length)]!;

  // What starts by itself has to come in one write.
  const keepsImages = way.configMap && (way.by === "itself" || chance(0.3));
  const isBroken = !keepsImages && chance(0.15);
  const [tag, workloads] = [`v${number + 2}`, Object.keys(stable.tags)];
  const sparesWeb = way.several && way.by !== "tag" && !way.route && chance(0.2);
  const tagOf = (workload: string) => {
    if (keepsImages || (sparesWeb && workload === "web")) return stable.tags[workload]!;
    // `--tag` is for all workloads. Otherwise only the last one fails, which has to hold up the cluster all the same.
    if (way.by === "tag") return isBroken ? `${tag}-missing` : tag;
    return `${tag}-${workload}${isBroken && workload === workloads.at(-1) ? "-missing" : ""}`;
  };
  const revision: Revision = {
    tags: Object.fromEntries(workloads.map((workload) => [workload, tagOf(workload)])),
    mode: way.configMap && `m${number + 2}`,
  };
  const finalizes = !isBroken && random() < 0.45;
  return {
    ...strategy,
    revision,
    isBroken,
    finalizes,
    waits: finalizes || !chance(0.3),
    /** Behind a route, a whole set of new pods may come on top. */
    extra: (workload: string) => 1 + (way.route && workload === "web" ? SIZES.web! : strategy.hasCanary ? 1 : 0),
  };
}

/** One that nobody will start. */
export function decoyOf({ tags, mode }: Revision, mark: string): Revision {
  const marked = Object.entries(tags).map(([workload, tag]) => [workload, `${tag}-${mark}`]);
  return { tags: Object.fromEntries(marked), mode: mode && `${mode}-${mark}` };
}
