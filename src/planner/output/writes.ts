// The writes that bring Karmada to the desired objects.
import { hash } from "node:crypto";
import { type PlanContext, tell, type Write } from "../context.js";
import { sequenceOf } from "../model/rollout.js";
import type { BotObject } from "../model/status.js";
import { forEachWorkload } from "../workloads.js";
import { holdForBatch, markWritten } from "./batching.js";
import type { DesiredObject } from "./desired-object.js";
import { desiredObjects, OBJECT_TITLES } from "./objects.js";
import { templateWrites } from "./template.js";

export function planWrites(context: PlanContext): void {
  const wanted = forEachWorkload(context, (own) => {
    const objects = desiredObjects(own);
    for (const object of objects) recordObject(own, object);
    const changes = objects.flatMap((object) => {
      const action = actionFor(own, object);
      return action ? [{ ...object, action }] : [];
    });
    return { own, changes, owed: templateWrites(context, own) };
  });
  const all = wanted.flatMap(({ changes }) => changes);
  const isAnyOwed = wanted.flatMap(({ owed }) => owed).length > 0;
  const mayWait = !isAnyOwed && all.every(({ action, batched }) => batched.includes(action));
  if (mayWait && all.length > 0 && holdForBatch(context)) return;

  const { workloads, status } = context.rollout;
  for (const { own, changes, owed } of wanted) {
    const of = workloads && { workload: own.rollout.workload.name };
    for (const { key, action, describe } of changes) {
      const detail = action === "update" && describe ? `: ${describe()}` : "";
      addWrite(own, { action, object: key, ...of }, sequenceOf(own.rollout, key), detail);
    }
    for (const write of owed) addWrite(own, { ...write, ...of }, status.turn);
  }
  status.batchingSince = undefined;
  if (context.writes.length > 0) markWritten(context);
}

function recordObject({ rollout, fleet }: PlanContext, { key, content }: DesiredObject): void {
  const object = (rollout.status.objects[key] ??= { sequence: 0, hash: "" });
  const wanted = content === undefined ? "" : hash("sha1", content, "base64url");
  if (wanted !== object.hash) Object.assign(object, { hash: wanted, sequence: object.sequence + 1 });
  object.exists = (wanted !== "" && (object.exists || fleet.objects[key] === object.sequence)) || undefined;
}

function actionFor({ rollout, fleet }: PlanContext, object: DesiredObject): "create" | "update" | "delete" | undefined {
  const { key, content, createAfter = [], blocked } = object;
  const isCurrent = (each: BotObject): boolean => fleet.objects[each] === sequenceOf(rollout, each);
  const found = fleet.objects[key];
  if (found === undefined)
    return content !== undefined && createAfter.every(isCurrent) && !blocked.includes("create") ? "create" : undefined;
  // This record is out of date.
  if (found > sequenceOf(rollout, key)) return undefined;
  if (content === undefined && !blocked.includes("delete"))
    return fleet.terminating?.includes(key) ? undefined : "delete";
  return isCurrent(key) || blocked.includes("update") ? undefined : "update";
}

/** A write is on record before it is made, and once however often it has to be tried. */
function addWrite(context: PlanContext, write: Write, sequence: number, detail = ""): void {
  const { action, object, workload } = write;
  const { logged } = context.rollout.status;
  const entry = `${action} ${sequence}`;
  context.writes.push(write);
  if (logged[object]?.includes(entry)) return;
  logged[object] = [...(logged[object] ?? []).filter((other) => other.endsWith(` ${sequence}`)), entry];
  const title = action === "save" ? "the ConfigMaps" : OBJECT_TITLES[object];
  tell(context, "write", `${action} ${title}${workload ? ` (${workload})` : ""}${detail}`);
}
