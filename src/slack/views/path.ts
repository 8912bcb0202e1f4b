// The app's steps on the card: what is done, where the rollout is, and what lets it go on.
import type { Rollout } from "../../planner/model/rollout.js";
import type { PathStep } from "../../planner/model/spec.js";
import { count, duration, stepName } from "../../planner/model/words.js";

const MOST_LINES = 12;

export function pathLines({ spec: { path = [], queue, outcome } }: Rollout): string[] {
  if (path.length < 2 || outcome) return [];
  const isDone = ({ id }: PathStep): boolean => id !== undefined && !queue.some((step) => step.id === id);
  const current = path.findIndex((step) => !isDone(step));
  const lines = path.map((step, index) => {
    const name = step.kind === "finalize" ? "Finalize" : stepName(step, 3);
    const when = step.after === undefined ? "on a click" : `after ${duration(step.after)} in good health`;
    if (isDone(step)) return `✓ ${name}`;
    const line = index > 0 ? `${name}, ${when}` : name;
    return index === current ? `▸ *${line}*` : `◦ ${line}`;
  });
  const first = Math.max(0, Math.min(current - 2, lines.length - MOST_LINES));
  const more = lines.length - first - MOST_LINES;
  return [
    "*Steps*",
    ...(first > 0 ? [`✓ ${count(first, "earlier step")}`] : []),
    ...lines.slice(first, first + MOST_LINES),
    ...(more > 0 ? [`◦ ${count(more, "more step")}`] : []),
  ];
}
