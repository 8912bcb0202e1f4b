// npm run bench -- [PATH/TO/wave-rollout.sh] [--only PART,PART] [--pairs 5] [--apps 500] [--clusters 100]
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { commandTimes, guardedCommandTimes, type Size } from "./commands.js";
import { printTable, type Row } from "./figures.js";
import { clickCost, manyGuardedApps, unrelatedObjects } from "./fleet.js";
import { guardedWrites } from "./guard.js";
import { againstScript, waveAgainstScript } from "./lab.js";
import { acknowledgements, underSlackLimits, writesPerStep } from "./scale.js";
import { throughGateways } from "./traffic.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string" },
    pairs: { type: "string", default: "5" },
    apps: { type: "string", default: "500" },
    clusters: { type: "string", default: "100" },
  },
});
const [script] = positionals;

const PARTS: Record<string, () => Promise<Row[]>> = {
  async lab() {
    if (script) return againstScript(resolve(script), Number(values.pairs));
    console.error("Left out: the comparison on real Karmada. Give the path of the tutorial's wave-rollout.sh for it.");
    return [];
  },
  wave: () => (script && values.only ? waveAgainstScript(resolve(script), Number(values.pairs)) : Promise.resolve([])),
  guard: () => (script ? guardedWrites(resolve(script), Number(values.pairs)) : Promise.resolve([])),
  async traffic() {
    if (process.env.POD_TARGETS) return throughGateways(process.env.POD_TARGETS, Number(values.pairs));
    console.error("Left out: requests through real gateways. Set GATEWAY_PORTS and POD_TARGETS for them.");
    return [];
  },
  acks: acknowledgements,
  scale: () => manyGuardedApps(Number(values.apps), Number(values.clusters)),
  click: clickCost,
  unrelated: unrelatedObjects,
  writes: writesPerStep,
  slack: underSlackLimits,
  async commands() {
    const timesAt = async (size: Size) =>
      new Map([...(await commandTimes(size)), ...(await guardedCommandTimes(size))]);
    const usual = await timesAt({ apps: 10, clusters: 10, entries: 10_000 });
    const large = await timesAt({ apps: 100, clusters: 100, entries: 100_000 });
    const head = ["Median", "10 apps, 10 clusters, 10,000 entries", "100 apps, 100 clusters, 100,000 entries"];
    printTable(
      head,
      [...usual].map(([name, time]) => [name, time, large.get(name)!]),
    );
    return [];
  },
};

const rows: Row[] = [];
for (const part of values.only?.split(",") ?? Object.keys(PARTS)) {
  if (!PARTS[part]) throw new Error(`--only takes ${Object.keys(PARTS).join(", ")}`);
  console.error(`Measuring ${part}…`);
  const measured = await PARTS[part]();
  for (const [work, , figure] of measured) console.error(`  ${work}: ${figure}`);
  rows.push(...measured);
}
if (rows.length > 0) printTable(["Work", "Target", "Measured"], rows);
