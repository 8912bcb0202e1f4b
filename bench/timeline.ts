// Where the time of the bot's latest rollout went, by its audit log.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { printTable } from "./figures.js";
import type { Rig } from "./rig.js";

export async function printTimeline({ env }: Rig) {
  const { stdout } = await promisify(execFile)(process.execPath, ["dist/cli.js", "audit"], { env, maxBuffer: 1e8 });
  const entries = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { rollout } = entries.findLast(({ kind }) => kind === "ending");
  const own = entries.filter((entry) => entry.rollout === rollout);
  const since = (time: string) => `${((Date.parse(time) - Date.parse(own[0].time)) / 1000).toFixed(2)} s`;
  printTable(
    ["At", "Kind", "Entry"],
    own.map(({ time, kind, text }) => [since(time), kind, text]),
  );
}
