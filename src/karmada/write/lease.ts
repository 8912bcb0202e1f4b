// The mark that `rollout-bot abort` leaves for the workers: an OverridePolicy that selects nothing.
import { pathOf, typeOf } from "../../kube/kinds.js";
import type { Rollout } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { leaseName, RECORD_ANNOTATION, ROLLOUT_LABEL } from "../names.js";
import { encodeRecord } from "./records.js";

const BUSY_UNTIL_ANNOTATION = "rollout-bot/busy-until";

type Identity = Pick<Rollout, "id" | "workload">;

/** Until when the command line is at work on the rollout. Undefined if it never was. */
export function leaseOf(plane: ControlPlane, rollout: Identity): number | undefined {
  const mark = plane.overrides.get(rollout.workload.namespace, leaseName(rollout));
  return mark && Number(mark.metadata.annotations?.[BUSY_UNTIL_ANNOTATION] ?? 0);
}

export async function renewLease({ client }: ControlPlane, rollout: Rollout, busyUntil: number): Promise<void> {
  const { namespace } = rollout.workload;
  const name = leaseName(rollout);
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

export async function removeLease({ client }: ControlPlane, rollout: Identity): Promise<void> {
  const path = pathOf("OverridePolicy", rollout.workload.namespace, leaseName(rollout));
  await client.find({ method: "DELETE", path });
}
