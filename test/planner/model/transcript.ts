import { explain } from "../../../src/planner/model/reasons.js";
import { START } from "./clock.js";
import type { Pod } from "./deployment.js";
import type { World } from "./world.js";

const LEGEND = "Pods are shown as stable + canary. o stable, A B C releases, X someone else's; in brackets, not ready.";

function draw(pods: Pod[]) {
  const letters = (ready: boolean) =>
    pods.flatMap((pod) => (pod.ready === ready ? ("oABCDEFG"[pod.version] ?? "X") : [])).join("");
  return letters(true) + (letters(false) && `(${letters(false)})`) || "-";
}

/** Starts recording, and returns the lines so far. */
export function transcribe(world: World) {
  const lines = [LEGEND];
  const last = { pods: "", waiting: "" };
  const say = (kind: string, text: string) =>
    lines.push(`${((world.clock.now - START) / 1000).toFixed(2).padStart(7)}s ${kind.padEnd(8)} ${text}`);
  const showPods = () => {
    const pods = world.members
      .map(({ stable, canary }) => draw(stable.pods) + (canary.pods.length > 0 ? `+${draw(canary.pods)}` : ""))
      .join(" | ");
    if (pods !== last.pods) say("pods", pods);
    last.pods = pods;
  };
  world.onLine = (line) => {
    showPods();
    lines.push("", `> ${line}`);
  };
  world.bot.onPlan = ({ events, rollout }) => {
    showPods();
    for (const { kind, text } of events) say(kind, text);
    const waiting = explain(rollout.status.waiting);
    if (waiting && waiting !== last.waiting) say("waits", waiting);
    last.waiting = waiting;
  };
  return lines;
}
