// The mark that `rollout-bot abort` leaves for the workers: an OverridePolicy that selects nothing.
import type { Rollout } from "../rollout/model.js";
import { hasStatus } from "./client.js";
import type { ControlPlane } from "./control-plane.js";
import { pathOf, RECORD_ANNOTATION, ROLLOUT_LABEL, takeoverName, typeOf } from "./names.js";
import { encodeRecord } from "./snapshots.js";

const BUSY_UNTIL_ANNOTATION = "rollout-bot/busy-until";

type Identity = Pick<Rollout, "id" | "workload">;

/** Until when the command line is at work on the rollout. Undefined if it never was. */
export function takeoverOf(plane: ControlPlane, rollout: Identity): number | undefined {
  const mark = plane.overrides.get(rollout.workload.namespace, takeoverName(rollout));
  return mark && Number(mark.metadata.annotations?.[BUSY_UNTIL_ANNOTATION] ?? 0);
}

export async function markTakeover({ client }: ControlPlane, rollout: Rollout, busyUntil: number): Promise<void> {
  const { namespace } = rollout.workload;
  const name = takeoverName(rollout);
  const annotations = { [BUSY_UNTIL_ANNOTATION]: String(busyUntil), [RECORD_ANNOTATION]: encodeRecord(rollout) };
  const body = [{ op: "add", path: "/metadata/annotations", value: annotations }];
  if (await client.find({ method: "PATCH", path: pathOf("OverridePolicy", namespace, name), body })) return;
  const metadata = { name, namespace, labels: { [ROLLOUT_LABEL]: rollout.id }, annotations };
  const spec = { resourceSelectors: [{ ...typeOf("Deployment"), name }] };
  await client.request({
    method: "POST",
    path: pathOf("OverridePolicy", namespace),
    body: { ...typeOf("OverridePolicy"), metadata, spec },
  });
}

export async function removeTakeover({ client }: ControlPlane, rollout: Identity): Promise<void> {
  const path = pathOf("OverridePolicy", rollout.workload.namespace, takeoverName(rollout));
  await client.request({ method: "DELETE", path }).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
  });
}
