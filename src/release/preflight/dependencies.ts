// Whatever the new pods name has to be in their clusters.
import { Refusal } from "../../common/refusal.js";
import { bindingName, proxied } from "../../karmada/names.js";
import { render } from "../../karmada/observe/placement.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import { hasStatus } from "../../kube/client.js";
import { type Kind, pathOf } from "../../kube/kinds.js";
import { type Reference, referencesOf } from "../../kube/pod-template.js";
import type { Release } from "../../planner/model/release.js";
import type { Dependency } from "../../planner/model/revision.js";
import { listOf } from "../../planner/model/words.js";
import { byUserOverrides, type PlacedApp } from "./placed.js";

const METADATA_ONLY = { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json" };

/** What leaves the members with the template before the release, because only that brought it there. */
export function droppedBy({ plane, app: { workload } }: PlacedApp, release: Release): Dependency[] {
  const { namespace } = workload;
  const own = bindingName(workload.kind, workload.name);
  const kept = referencesOf(release.template);
  return [...referencesOf(release.approved.template)]
    .filter(([id]) => adapterOf(workload).hasCanaryWorkload && !kept.has(id))
    .map(([, { kind, name }]) => ({ kind, name }))
    .filter(({ kind, name }) => plane.bindings.get(namespace, bindingName(kind, name))?.requiredBy.includes(own));
}

/** Returns what the canary workload has to carry. */
export async function checkDependencies(
  { plane, app, targetClusters }: PlacedApp,
  release: Release,
): Promise<Dependency[]> {
  const { namespace, kind, name } = app.workload;
  const { hasCanaryWorkload, title: kindTitle } = adapterOf(app.workload);
  const followsTemplate = hasCanaryWorkload && plane.bindings.get(namespace, bindingName(kind, name))?.propagateDeps;
  const needed = new Map<string, { reference: Reference; clusters: string[] }>();
  for (const [{ replay }, names] of byUserOverrides(targetClusters)) {
    const known = referencesOf(render(release.approved.template, replay).template);
    for (const [id, reference] of referencesOf(render(release.template, replay).template)) {
      if (!known.has(id)) needed.set(id, { reference, clusters: [...(needed.get(id)?.clusters ?? []), ...names] });
    }
  }

  const newDependencies: Dependency[] = [];
  for (const { reference, clusters } of needed.values()) {
    const title = `${reference.kind} \`${reference.name}\``;
    const path = pathOf(reference.kind as Kind, namespace, reference.name);
    const exists = (where: string): Promise<boolean> =>
      plane.client.find({ path: where, headers: METADATA_ONLY, timeoutMs: 3000 }).then(Boolean);
    const applied = plane.bindings.get(namespace, bindingName(reference.kind, reference.name))?.applied ?? [];
    const lacking = clusters.filter((cluster) => !applied.includes(cluster));
    if (lacking.length === 0 && !followsTemplate) continue;

    const inKarmada = await exists(path).catch((error: unknown) => {
      throw hasStatus(error, 403)
        ? new Refusal(
            "release",
            `The release names ${title}, and the bot lacks the right to \`get\` it to see that it exists.`,
          )
        : error;
    });
    if (inKarmada && followsTemplate) newDependencies.push({ kind: reference.kind, name: reference.name });
    if ((inKarmada && followsTemplate) || reference.optional) continue;
    // An operator in the member may make it, as with external secrets.
    const local = await Promise.all(lacking.map((cluster) => exists(proxied(cluster, path)).catch(() => false)));
    const missing = lacking.filter((_, index) => !local[index]);
    if (missing.length === 0) continue;
    const propagate = hasCanaryWorkload
      ? "Propagate it, or set `propagateDeps: true` in the app's PropagationPolicy."
      : `Propagate it first, with a policy of its own: only a canary workload could bring it along, and this ${kindTitle} gets none.`;
    const fix = inKarmada ? propagate : "Create it in Karmada first.";
    throw new Refusal("release", `The release names ${title}, which will not be in ${listOf(missing)}. ${fix}`);
  }
  return newDependencies;
}
