// Writes to a guarded app, on real Karmada.
import { textOf } from "../src/sandbox/slack/index.js";
import { median, type Row, seconds, timed, until } from "./figures.js";
import { APP, withTutorial } from "./tutorial.js";

const STEPS = ["wave all 25,50,100 --wait 0 --surge 100%", "finalize"];

export function guardedWrites(script: string, runs: number): Promise<Row[]> {
  return withTutorial(script, { guard: true, steps: STEPS }, async ({ rig, ns, base }) => {
    const said = (words: string) =>
      until(words, () => rig.slack.messages(rig.channelOf(APP)).findLast((message) => textOf(message).includes(words)));
    const [offers, rollouts]: [number[], number[]] = [[], []];
    await said("is guarded");
    for (let run = 1; run <= runs; run++) {
      const [deployment] = structuredClone(base);
      deployment.spec.template.spec.containers[0].env.find(({ name }: any) => name === "ROLLOUT_LABEL").value =
        `g${run}`;
      offers.push(await timed(() => ns.apply(deployment).then(() => said(`→ \`g${run}\``))));
      const [offer, before] = [await said(`→ \`g${run}\``), rig.card(APP)?.ts];
      const start = async () => {
        await rig.slack.click(rig.someone(), offer, /Start/);
        await until("a new card", () => rig.card(APP)?.ts !== before);
        await rig.shows(APP, "finalized");
      };
      rollouts.push(await timed(start));
    }
    const range = (times: number[]) => `median ${seconds(median(times))}, at most ${seconds(Math.max(...times))}`;
    return [
      ["A write to a guarded app, to its offer", "under 2 s", range(offers)],
      ["Its Start, to finalized, with `--surge 100%`", "as without a guard", range(rollouts)],
    ];
  });
}
