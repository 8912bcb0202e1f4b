// Whatever the new pods name has to be in their clusters.
import { redactText } from "../../common/redact.js";
import { Refusal } from "../../common/refusal.js";
import { bindingName, proxied } from "../../karmada/names.js";
import { copiesIn } from "../../karmada/observe/config-maps.js";
import { render } from "../../karmada/observe/placement.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import { copyRequest } from "../../karmada/write/copies.js";
import { hasStatus, METADATA_ONLY } from "../../kube/client.js";
import { type Kind, pathOf } from "../../kube/kinds.js";
import { type Reference, referencesOf } from "../../kube/pod-template.js";
import type { Release } from "../../planner/model/release.js";
import type { ConfigMapContent, Dependency } from "../../planner/model/revision.js";
import { listOf, namesIn } from "../../planner/model/words.js";
import { byUserOverrides, type PlacedApp } from "./placed.js";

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

/** A dry run shows that the bot may make the copies of ConfigMaps, and that Karmada takes them. */
export async function checkCopies({ plane, app }: PlacedApp, { configMaps = {}, approved }: Release): Promise<void> {
  const create = async ([name, content]: [string, ConfigMapContent]): Promise<void> => {
    if (!content.copy || content.copy === approved.configMaps?.[name]?.copy) return;
    const request = copyRequest(app.workload, content.copy, content);
    await plane.client.request({ ...request, path: `${request.path}?dryRun=All` }).catch((error: unknown) => {
      if (hasStatus(error, 409)) return;
      if (!hasStatus(error, 400, 403, 413, 422)) throw error;
      const advice =
        error.status === 403 ? " See to its quota and the bot's rights; `rollout-bot doctor` checks those." : "";
      throw new Refusal(
        "release",
        `The bot cannot make the copy of ConfigMap \`${name}\` that new pods read: ${redactText(error.message).slice(0, 300)}.${advice}`,
      );
    });
  };
  await Promise.all(Object.entries(configMaps).map(create));
}

/** Returns what the bot has to bring along. */
export async function checkDependencies(
  { plane, app, targetClusters }: PlacedApp,
  release: Release,
): Promise<Dependency[]> {
  const { namespace, kind, name } = app.workload;
  const { hasCanaryWorkload, title: kindTitle } = adapterOf(app.workload);
  const canCarry = hasCanaryWorkload || release.overrides !== undefined;
  const copies = new Set(namesIn(copiesIn(release)).map((copy) => `ConfigMap/${copy}`));
  const followsTemplate = canCarry && plane.bindings.get(namespace, bindingName(kind, name))?.propagateDeps;
  const needed = new Map<string, { reference: Reference; clusters: string[] }>();
  for (const [{ replay }, names] of byUserOverrides(targetClusters)) {
    const known = referencesOf(render(release.approved.template, replay).template);
    for (const [id, reference] of referencesOf(render(release.template, replay).template)) {
      if (!known.has(id) && !copies.has(id))
        needed.set(id, { reference, clusters: [...(needed.get(id)?.clusters ?? []), ...names] });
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
    const propagate = canCarry
      ? "Propagate it, or set `propagateDeps: true` in the app's PropagationPolicy."
      : `Propagate it first, with a policy of its own: only a canary workload could bring it along, and this ${kindTitle} gets none.`;
    const fix = inKarmada ? propagate : "Create it in Karmada first.";
    throw new Refusal("release", `The release names ${title}, which will not be in ${listOf(missing)}. ${fix}`);
  }
  return newDependencies;
}
