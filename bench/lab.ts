// The bot against the tutorial's script, in turns, on real Karmada.
import { execFile } from "node:child_process";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { readYaml } from "../src/common/yaml.js";
import { openFleet } from "../test/support/fleet.js";
import { APP } from "../test/support/fleet-objects.js";
import { median, type Row, seconds, spread, timed, until } from "./figures.js";
import { startRig } from "./rig.js";

const PODS = 6;
const CLICKS = 50;

interface Run {
  time: number;
  fewestReady: number;
  mostPods: number;
}

export async function againstScript(script: string, pairs: number): Promise<Row[]> {
  process.env.REAL_KARMADA = "true";
  const fleet = await openFleet();
  const ns = await fleet.namespace();
  const base = readYaml(join(dirname(script), "wave", "http-probe-app-wave-base.yaml")) as object[];
  await ns.apply(base);
  await until("the app to run", ns.isSettled, { every: 100 });
  const rig = await startRig(fleet.kubeconfig, { [APP]: { namespace: ns.name } });

  const allRun = (label: string) =>
    fleet.members.every(
      (member) =>
        ns.pods(member).length === PODS && ns.pods(member).every((pod) => pod.ready && pod.env.ROLLOUT_LABEL === label),
    );
  const runScript = (...args: string[]) =>
    promisify(execFile)("bash", [script, ...args, "--kubeconfig", fleet.kubeconfig], {
      env: { ...process.env, NAMESPACE: ns.name },
    });
  /** Until the driver says that it is done and the members agree. */
  async function measure(drive: () => Promise<unknown>, label: string): Promise<Run> {
    const witness = ns.witness();
    const time = await timed(async () => {
      await drive();
      await until(`every pod at ${label}`, () => allRun(label));
    });
    const seen = Object.values(witness.report());
    return {
      time,
      fewestReady: Math.min(...seen.map((s) => s.fewestReady)),
      mostPods: Math.max(...seen.map((s) => s.mostPods)),
    };
  }
  async function reset() {
    const [deployment] = structuredClone(base) as any[];
    // Back to v1 at once, and then to the manifest's own limits.
    deployment.spec.strategy.rollingUpdate.maxSurge = "100%";
    await ns.apply(deployment);
    await until("the base to settle", ns.isSettled, { every: 100 });
    await ns.apply(base);
    await until("the base to settle", ns.isSettled, { every: 100 });
  }
  // A release that was undone or replaced before would need a confirmation, so each is new.
  let releases = 0;
  async function startWave(words: string) {
    const label = `r${++releases}`;
    const previous = rig.card(APP)?.ts;
    await rig.type(APP, `wave ${words} --env ROLLOUT_LABEL=${label}`);
    await until("a new card", () => rig.card(APP)?.ts !== previous);
    return label;
  }
  const botWave = (limits: string) =>
    measure(
      async () => {
        await startWave(`all 25,50,100 --wait 0 ${limits}`);
        await rig.type(APP, "finalize");
        await rig.shows(APP, "finalized");
      },
      `r${releases + 1}`,
    );

  const runs = {
    script: [] as Run[],
    surging: [] as Run[],
    limited: [] as Run[],
    scriptAbort: [] as Run[],
    abort: [] as Run[],
  };
  try {
    const reactions = await rig.reactions();
    for (let pair = 1; pair <= pairs; pair++) {
      await reset();
      runs.script.push(
        await measure(
          () => runScript("start", "all", "25,50,100", "--wait", "0").then(() => runScript("finalize")),
          "v2",
        ),
      );
      await reset();
      runs.surging.push(await botWave("--surge 100%"));
      await reset();
      runs.limited.push(await botWave(""));
      await reset();
      await runScript("start", "all", "50", "--wait", "0");
      runs.scriptAbort.push(await measure(() => runScript("abort", "all"), "v1"));
      await startWave("all 50,100 --surge 100%");
      await rig.offered(APP, /to 100%/);
      runs.abort.push(await measure(() => rig.type(APP, "abort"), "v1"));
      await rig.shows(APP, "aborted");
      console.error(
        `pair ${pair}:`,
        Object.entries(runs)
          .map(([name, each]) => `${name} ${seconds(each.at(-1)!.time)}`)
          .join(", "),
      );
    }

    // The first write after a click is the copy's OverridePolicy, seen here through a watch of its own.
    const policies = await fleet.watch(
      `/apis/policy.karmada.io/v1alpha1/namespaces/${ns.name}/overridepolicies?watch=true&resourceVersion=0&timeoutSeconds=3600`,
    );
    const clicks: number[] = [];
    while (clicks.length < (CLICKS * pairs) / 5) {
      await startWave("all 16,33,50,66,83,99 --surge 100%");
      for (const percent of [33, 50, 66, 83, 99]) {
        const label = new RegExp(`to ${percent}%`);
        const card = await rig.offered(APP, label);
        if (!policies.open) throw new Error("the watch on the policies has ended");
        const written = new Promise((resolve) => (policies.onEvent = resolve));
        clicks.push(await timed(() => Promise.all([rig.slack.click(rig.someone(), card, label), written])));
      }
      await rig.type(APP, "abort");
      await rig.shows(APP, "aborted");
    }

    // The pods of an image with `crash` in its name fail some seconds after they are ready.
    const outages: number[] = [];
    const ready = () => ns.pods("member1").filter((pod) => pod.ready).length;
    while (outages.length < pairs) {
      await rig.type(APP, `rolling member1 --tag crash-${outages.length} --surge 100%`);
      await until("the crash", () => ready() < PODS);
      outages.push(await timed(() => until("capacity", () => ready() >= PODS)));
      await rig.shows(APP, "failed and was undone");
    }

    const versus = (ours: Run[], theirs: Run[]) => {
      const ratio = median(ours.map(({ time }, index) => theirs[index]!.time / time));
      const describe = (each: Run[]) =>
        `${seconds(median(each.map(({ time }) => time)))}, ${Math.min(...each.map((run) => run.fewestReady))} ready at least, ${Math.max(...each.map((run) => run.mostPods))} pods at most`;
      return `**${ratio.toFixed(2)} times**: ${describe(ours)}; the script ${describe(theirs)}`;
    };
    return [
      [
        "Wave and finalize, `--surge 100%`",
        "3.5 times as fast, never under 6 ready",
        versus(runs.surging, runs.script),
      ],
      ["The same within `maxSurge: 1`", "1.5 times as fast, at most 7 pods", versus(runs.limited, runs.script)],
      ["Abort at 50%, until members are restored", "2 times as fast", versus(runs.abort, runs.scriptAbort)],
      [
        "Under capacity when every new pod crashes",
        "under 5 s",
        `median ${seconds(median(outages))}, at most ${seconds(Math.max(...outages))}`,
      ],
      ["Status change seen, to the next write", "p99 under 100 ms", await reactions()],
      ["Click, to the first write", "p99 under 250 ms", spread(clicks)],
    ];
  } finally {
    await rig.stop();
    await fleet.close();
  }
}
