// The bot against the tutorial's script, in turns, on real Karmada.
import { median, type Row, seconds, spread, timed, until } from "./figures.js";
import { printTimeline } from "./timeline.js";
import { APP, PODS, type Run, type Tutorial, withTutorial } from "./tutorial.js";

const CLICKS_PER_PAIR = 10;
const SURGE = "--surge 100%";

/** Each is paired with the script's run of the same round. */
const WORK = {
  surging: ["Wave and finalize, `--surge 100%`", "3.5 times as fast, never under 6 ready"],
  freshSurging: ["The same on a new bot, `finalize` typed after the wave", "3 times as fast"],
  limited: ["Wave and finalize within `maxSurge: 1`", "2 times as fast, at most 7 pods"],
  freshLimited: ["The same on a new bot, `finalize` typed after the wave", "1.7 times as fast"],
  abort: ["Abort at 50%, until members are restored", "3.5 times as fast"],
} as const;

type Pair = Partial<Record<keyof typeof WORK, [ours: Run, theirs: Run]>>;

async function botWave(tutorial: Tutorial, limits: string, isFresh = false) {
  const { rig, reset, measure, startWave } = tutorial;
  await reset();
  if (isFresh) await rig.restart();
  return measure(async () => {
    const label = await startWave(`all 25,50,100 --wait 0 ${limits}`);
    if (isFresh) await rig.offered(APP, /Finalize/);
    await rig.type(APP, "finalize");
    await rig.shows(APP, "finalized");
    return label;
  });
}

async function scriptWave({ reset, measure, runScript }: Tutorial) {
  await reset();
  return measure(async () => {
    await runScript("start", "all", "25,50,100", "--wait", "0");
    await runScript("finalize");
    return "v2";
  });
}

async function aborts({ rig, reset, measure, runScript, startWave }: Tutorial): Promise<[Run, Run]> {
  await reset();
  await runScript("start", "all", "50", "--wait", "0");
  const theirs = await measure(() => runScript("abort", "all").then(() => "v1"));
  await startWave(`all 50,100 ${SURGE}`);
  await rig.offered(APP, /to 100%/);
  const ours = await measure(() => rig.type(APP, "abort").then(() => "v1"));
  await rig.shows(APP, "aborted");
  return [ours, theirs];
}

/** The first write after a click is an OverridePolicy, seen here through a watch of its own. */
async function clickTimes({ rig, fleet, ns, startWave }: Tutorial, count: number) {
  const policies = await fleet.watch(
    `/apis/policy.karmada.io/v1alpha1/namespaces/${ns.name}/overridepolicies?watch=true&resourceVersion=0&timeoutSeconds=3600`,
  );
  const clicks: number[] = [];
  while (clicks.length < count) {
    await startWave(`all 16,33,50,66,83,99 ${SURGE}`);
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
  return clicks;
}

/** The pods of an image with `crash` in its name fail some seconds after they are ready. */
async function outageTimes({ rig, ns }: Tutorial, count: number) {
  const outages: number[] = [];
  const ready = () => ns.pods("member1").filter((pod) => pod.ready).length;
  while (outages.length < count) {
    await rig.type(APP, `rolling member1 --tag crash-${outages.length} ${SURGE}`);
    await until("the crash", () => ready() < PODS);
    outages.push(await timed(() => until("capacity", () => ready() >= PODS)));
    await rig.shows(APP, "failed and was undone");
  }
  return outages;
}

function comparison(pairs: Pair[]): Row[] {
  const describe = (runs: Run[]) =>
    `${seconds(median(runs.map(({ time }) => time)))}, ${Math.min(...runs.map((run) => run.fewestReady))} ready at least, ${Math.max(...runs.map((run) => run.mostPods))} pods at most`;
  return Object.entries(WORK).flatMap(([key, [work, target]]): Row[] => {
    const runs = pairs.map((pair) => pair[key as keyof Pair]).filter((each) => each !== undefined);
    if (runs.length === 0) return [];
    const ratios = runs.map(([ours, theirs]) => theirs.time / ours.time);
    const [middle, least, most] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((n) => n.toFixed(2));
    const both = `${describe(runs.map(([ours]) => ours))}; the script ${describe(runs.map(([, theirs]) => theirs))}`;
    return [[work, target, `**${middle} times** (${least} to ${most}): ${both}`]];
  });
}

function tell(pair: Pair) {
  const times = Object.entries(pair).map(
    ([key, runs]) => `${key} ${runs.map(({ time }) => seconds(time)).join(" : ")}`,
  );
  console.error(`  ${times.join(", ")}`);
  return pair;
}

export function againstScript(script: string, rounds: number): Promise<Row[]> {
  return withTutorial(script, {}, async (tutorial) => {
    const pairs: Pair[] = [];
    for (let round = 0; round < rounds; round++) {
      const theirs = await scriptWave(tutorial);
      const freshSurging = await botWave(tutorial, SURGE, true);
      const freshLimited = await botWave(tutorial, "", true);
      const limited = await botWave(tutorial, "");
      const surging = await botWave(tutorial, SURGE);
      if (round === rounds - 1) await printTimeline(tutorial.rig);
      const waves = Object.entries({ surging, freshSurging, limited, freshLimited }).map(([key, ours]) => [
        key,
        [ours, theirs],
      ]);
      pairs.push(tell({ ...Object.fromEntries(waves), abort: await aborts(tutorial) }));
    }
    const reactions = await tutorial.rig.reactions();
    const clicks = await clickTimes(tutorial, CLICKS_PER_PAIR * rounds);
    const outages = await outageTimes(tutorial, rounds);
    return [
      ...comparison(pairs),
      [
        "Under capacity when every new pod crashes",
        "under 5 s",
        `median ${seconds(median(outages))}, at most ${seconds(Math.max(...outages))}`,
      ],
      ["Status change seen, to the next write", "p99 under 100 ms", await reactions()],
      ["Click, to the first write", "p99 under 250 ms", spread(clicks)],
    ];
  });
}

/** The first row alone, for a fleet whose pods start slowly. */
export function waveAgainstScript(script: string, rounds: number): Promise<Row[]> {
  return withTutorial(script, {}, async (tutorial) => {
    const pairs: Pair[] = [];
    for (let round = 0; round < rounds; round++) {
      const theirs = await scriptWave(tutorial);
      pairs.push(tell({ surging: [await botWave(tutorial, SURGE), theirs] }));
    }
    return comparison(pairs);
  });
}
