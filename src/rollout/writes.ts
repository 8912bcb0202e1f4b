// Which of the bot's objects to create, rewrite or delete. What they contain follows from the record.
import { hash } from "node:crypto";
import { markWritten, waitsForOthers } from "./lockstep.js";
import type { BotObject, Order, Rollout } from "./model.js";
import { type Pass, tell } from "./pass.js";
import { listOf } from "./words.js";

export type Write =
  /** An OverridePolicy is created without rules, so that one from a late worker starts no pod. */
  | { action: "create" | "update" | "delete"; object: BotObject }
  | { action: "commit"; object: "template" }
  | { action: "disown"; object: "template" };

export const OBJECT_NAMES: Record<Write["object"], string> = {
  copy: "the canary workload",
  placement: "the canary workload's PropagationPolicy",
  copyOverride: "the canary workload's OverridePolicy",
  baseOverride: "the workload's OverridePolicy",
  template: "the pod template",
};

const OBJECTS: BotObject[] = ["placement", "copyOverride", "copy", "baseOverride"];

export function ordersOf({ clusters }: Rollout, side: "base" | "copy"): [string, Order][] {
  return Object.entries(clusters).flatMap(([name, { [side]: order }]): [string, Order][] =>
    order && !order.leaving ? [[name, order]] : [],
  );
}

/** With `pick`, the scheduler chooses that many of the clusters. */
export function placementOf(rollout: Rollout): { clusters: string[]; pick?: number } {
  const [move] = rollout.queue;
  if (move?.pick !== undefined) return { clusters: move.clusters, pick: move.pick };
  return { clusters: ordersOf(rollout, "copy").map(([name]) => name) };
}

export function tokensAreDropped({ phase }: Rollout): boolean {
  return phase === "releasing" || phase === "removing" || phase === "closed";
}

/** Each changes whenever the object's content does, and is empty when the object is not wanted. */
function signaturesOf(rollout: Rollout): Record<BotObject, string> {
  const tokens = (side: "base" | "copy"): string =>
    ordersOf(rollout, side)
      .map(([name, { token }]) => `${name}=${token}`)
      .join();
  const { clusters, pick } = placementOf(rollout);
  const release = rollout.releases.length;
  const over = rollout.phase === "removing" || rollout.phase === "closed";
  const signature = (wanted: boolean, content: string): string =>
    wanted && !over ? hash("sha1", content, "base64url") : "";
  const base = tokens("base");
  return {
    copy: signature(clusters.length > 0, `${release}`),
    placement: signature(clusters.length > 0, `${release} ${pick} ${clusters.join()}`),
    copyOverride: signature(clusters.length > 0, tokens("copy")),
    baseOverride: signature(base !== "", `${base} ${tokensAreDropped(rollout)}`),
  };
}

export function writesFor(pass: Pass): Write[] {
  const { rollout, fleet } = pass;
  const signatures = signaturesOf(rollout);
  for (const object of OBJECTS) if (signatures[object] !== rollout.signatures[object]) rollout.revisions[object]++;
  rollout.signatures = signatures;

  const isWanted = (object: BotObject): boolean => signatures[object] !== "" && !(object === "copy" && fleet.captured);
  const isCurrent = (object: BotObject): boolean => fleet.objects[object] === rollout.revisions[object];
  rollout.existing = OBJECTS.filter(
    (object) => isWanted(object) && (isCurrent(object) || rollout.existing.includes(object)),
  );

  const actionFor = (object: BotObject): "create" | "update" | "delete" | undefined => {
    const revision = fleet.objects[object];
    if (revision === undefined) {
      // The copy comes last, or a broad policy of the user's would claim it.
      const mayCreate =
        object !== "copy" || (isCurrent("placement") && isCurrent("copyOverride") && !fleet.copyBinding);
      return isWanted(object) && mayCreate ? "create" : undefined;
    }
    if (revision > rollout.revisions[object]) return undefined;
    if (!isWanted(object) && mayDelete(pass, object)) return "delete";
    // A PropagationPolicy that names no cluster would mean all of them.
    return !isCurrent(object) && (isWanted(object) || object !== "placement") ? "update" : undefined;
  };
  const writes = OBJECTS.flatMap((object): Write[] => {
    const action = actionFor(object);
    return action ? [{ action, object }] : [];
  });
  if (rollout.phase === "committing") writes.push({ action: "commit", object: "template" });
  if (disowns(pass)) writes.push({ action: "disown", object: "template" });
  const mayWait = writes.every(
    ({ action, object }) =>
      (action === "update" && object !== "copy") || (action === "create" && object === "baseOverride"),
  );
  if (mayWait && writes.length > 0 && waitsForOthers(pass)) return [];
  rollout.heldSince = undefined;
  if (writes.length > 0) markWritten(pass);
  log(pass, writes);
  return writes;
}

/** Fields that the bot still managed would make the next server-side apply of them fail, as Helm 4's does. */
export function disowns({ rollout, fleet }: Pass): boolean {
  return (
    fleet.template?.hasBotsFields === true &&
    rollout.outcome !== undefined &&
    rollout.phase !== "closed" &&
    !rollout.rejection
  );
}

/** Pods outlive a deleted PropagationPolicy, so the copy goes first. */
function mayDelete({ rollout, fleet }: Pass, object: BotObject): boolean {
  if (object === "baseOverride") return rollout.phase === "removing" || rollout.phase === "closed";
  const draining = Object.values(rollout.clusters).some(({ copy }) => copy);
  return object === "copy" || (fleet.objects.copy === undefined && !fleet.copyBinding && !draining);
}

/** A write is on record before it is made, and once however often it has to be tried. */
function log(pass: Pass, writes: Write[]): void {
  const { rollout } = pass;
  for (const { action, object } of writes) {
    const revision =
      object === "template"
        ? action === "commit"
          ? rollout.turn
          : rollout.releases.length
        : rollout.revisions[object];
    const entry = `${action} ${revision}`;
    if (rollout.logged[object]?.includes(entry)) continue;
    rollout.logged[object] = [
      ...(rollout.logged[object] ?? []).filter((other) => other.endsWith(` ${revision}`)),
      entry,
    ];
    const content = action === "update" && object !== "copy" ? `: ${contentOf(rollout, object)}` : "";
    tell(pass, "write", `${action} ${OBJECT_NAMES[object]}${content}`);
  }
}

function contentOf(rollout: Rollout, object: Write["object"]): string {
  if (object === "placement") return listOf(placementOf(rollout).clusters, 20);
  if (object === "baseOverride" && tokensAreDropped(rollout)) return "no tokens";
  const orders = ordersOf(rollout, object === "baseOverride" ? "base" : "copy");
  const describe = ([name, { replicas, release }]: [string, Order]): string =>
    `${name} ${replicas} ${release > 0 ? "new" : "old"}`;
  return listOf(orders.map(describe), 20) || "no clusters";
}
