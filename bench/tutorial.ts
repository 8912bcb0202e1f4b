// The tutorial's app in a namespace of its own on real Karmada, with a bot and the tutorial's script to drive it.
import { execFile } from "node:child_process";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { readYaml } from "../src/common/yaml.js";
import { openFleet } from "../test/support/fleet.js";
import { APP } from "../test/support/fleet-objects.js";
import { timed, until } from "./figures.js";
import { startRig } from "./rig.js";

export { APP };
export const PODS = 6;

export interface Run {
  time: number;
  fewestReady: number;
  mostPods: number;
}

export type Tutorial = Awaited<ReturnType<typeof openTutorial>>;

/** `settings` are the app's, in the bot's configuration. */
export async function withTutorial<T>(script: string, settings: object, work: (tutorial: Tutorial) => Promise<T>) {
  const tutorial = await openTutorial(script, settings);
  try {
    return await work(tutorial);
  } finally {
    await tutorial.rig.stop();
    await tutorial.fleet.close();
  }
}

async function openTutorial(script: string, settings: object) {
  process.env.REAL_KARMADA = "true";
  const fleet = await openFleet();
  const ns = await fleet.namespace();
  const base = readYaml(join(dirname(script), "wave", "http-probe-app-wave-base.yaml")) as any[];
  const settle = async (objects: object) => {
    await ns.apply(objects);
    await until("the app to settle", ns.isSettled, { every: 100 });
  };
  await settle(base);
  const rig = await startRig(fleet.kubeconfig, { [APP]: { namespace: ns.name, ...settings } });
  const allRun = (label: string) =>
    fleet.members.every(
      (member) =>
        ns.pods(member).length === PODS && ns.pods(member).every((pod) => pod.ready && pod.env.ROLLOUT_LABEL === label),
    );
  // A release that was undone or replaced before would need a confirmation, so each is new.
  let releases = 0;

  return {
    fleet,
    ns,
    rig,
    base,
    runScript: (...args: string[]) =>
      promisify(execFile)("bash", [script, ...args, "--kubeconfig", fleet.kubeconfig], {
        env: { ...process.env, NAMESPACE: ns.name },
      }),
    /** Until the driver is done, and every member runs the label that it returns. */
    measure: async (drive: () => Promise<string>): Promise<Run> => {
      const witness = ns.witness();
      const time = await timed(async () => {
        const label = await drive();
        await until(`every pod at ${label}`, () => allRun(label));
      });
      const seen = Object.values(witness.report());
      return {
        time,
        fewestReady: Math.min(...seen.map((s) => s.fewestReady)),
        mostPods: Math.max(...seen.map((s) => s.mostPods)),
      };
    },
    /** Back to v1 at once, and then to the manifest's own limits. */
    reset: async () => {
      const [deployment] = structuredClone(base);
      deployment.spec.strategy.rollingUpdate.maxSurge = "100%";
      await settle(deployment);
      await settle(base);
    },
    startWave: async (words: string) => {
      const label = `r${++releases}`;
      const previous = rig.card(APP)?.ts;
      await rig.type(APP, `wave ${words} --env ROLLOUT_LABEL=${label}`);
      await until("a new card", () => rig.card(APP)?.ts !== previous);
      return label;
    },
  };
}
