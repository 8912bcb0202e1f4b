// Each policy of the bot's carries its rollout's record, so that Karmada alone is enough to continue or undo it.
import { gunzipSync, gzipSync } from "node:zlib";
import { type Rollout, ROLLOUT_FORMAT } from "../rollout/model.js";
import { sum } from "../rollout/stages.js";
import { parseRecord } from "../store/commit.js";
import type { ControlPlane } from "./control-plane.js";
import { namesOf, pathOf, RECORD_ANNOTATION, ROLLOUT_LABEL } from "./names.js";
import type { List, Metadata } from "./objects.js";

const LARGEST_RECORD = 32 * 1024 * 1024;

/** Compressed, because all annotations of an object share 256 KiB. */
export function encodeRecord(rollout: Rollout): string {
  return gzipSync(JSON.stringify({ ...rollout, summary: [] }), { level: 1 }).toString("base64");
}

/** The latest record of each rollout that has a policy in this namespace, or in any. */
export async function snapshotsIn(
  { client }: Pick<ControlPlane, "client">,
  namespace?: string,
  except?: string,
): Promise<Map<string, Rollout>> {
  const lists = await Promise.all(
    (["OverridePolicy", "PropagationPolicy"] as const).map((kind) =>
      client.request<List<{ metadata: Metadata }>>({
        path: `${pathOf(kind, namespace)}?labelSelector=${encodeURIComponent(ROLLOUT_LABEL)}`,
      }),
    ),
  );
  const progress = (rollout: Rollout): number =>
    sum(Object.values(rollout.revisions)) + (rollout.phase === "closed" ? 1 : 0);
  const latest = new Map<string, Rollout>();
  for (const { metadata } of lists.flatMap(({ items }) => items)) {
    const encoded = metadata.annotations?.[RECORD_ANNOTATION];
    if (!encoded || metadata.name === except) continue;
    const json = gunzipSync(Buffer.from(encoded, "base64"), { maxOutputLength: LARGEST_RECORD }).toString();
    const rollout = parseRecord<Rollout>(json, ROLLOUT_FORMAT);
    // A policy speaks only for the namespace and the workload that it is named after.
    const isOwn = rollout.workload.namespace === metadata.namespace && metadata.name.includes(namesOf(rollout).copy);
    const known = latest.get(rollout.id);
    if (isOwn && (!known || progress(rollout) > progress(known))) latest.set(rollout.id, rollout);
  }
  return latest;
}
