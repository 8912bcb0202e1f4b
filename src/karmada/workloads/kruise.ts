// Karmada propagates an object in the newest version that its control plane serves, but interprets only one version.
import type { KarmadaClient } from "../../kube/client.js";
import { type AnyKind, typeOf } from "../../kube/kinds.js";

const [INTERPRETED, NEWER] = ["apps.kruise.io/v1alpha1", "apps.kruise.io/v1beta1"];

/** Why no policy of the bot's would select one of these kinds, and what to do about it. */
export async function versionConflict(client: KarmadaClient, kinds: AnyKind[]): Promise<string | undefined> {
  const atRisk = kinds.map(typeOf).filter(({ apiVersion }) => apiVersion === INTERPRETED);
  if (atRisk.length === 0) return undefined;
  const newer = await client.find<{ resources: { kind: string }[] }>({ path: `/apis/${NEWER}` });
  const hidden = atRisk.find(({ kind }) => newer?.resources.some((resource) => resource.kind === kind));
  return (
    hidden &&
    `Karmada propagates Kruise's ${hidden.kind} as v1beta1, whose status it cannot interpret. Have that CRD serve only v1alpha1 in Karmada's control plane.`
  );
}
