// Makes one workload's revision from a pod template and ConfigMaps that Karmada does not have yet.
import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../common/refusal.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import { configMapsNamedBy, contentOf, liveConfigMaps, withCopies } from "../karmada/observe/config-maps.js";
import { redactorOf } from "../karmada/observe/secrets.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { hasStatus } from "../kube/client.js";
import { type ConfigMapData, hasSameData, sourceOf, writtenTemplate } from "../kube/config-map.js";
import { pathOf } from "../kube/kinds.js";
import { revisionOf } from "../kube/pod-template.js";
import type { WorkloadObject } from "../kube/types.js";
import type { PodTemplate } from "../planner/model/pod-template.js";
import type { ConfigMapContent, OverrideRules, Revision } from "../planner/model/revision.js";
import type { Workload } from "../planner/model/rollout.js";

export interface RevisionDraft {
  /** As its author wrote it. */
  template: PodTemplate;
  /** Under a guard, the approved ones stay unless it has its own. */
  overrides?: OverrideRules;
  /** By name. Those that the template does not read are ignored. */
  configMaps?: Record<string, ConfigMapData | ConfigMapContent>;
}

/** An earlier revision, to be released again. */
export function draftFrom(revision: Revision): RevisionDraft {
  return { template: writtenTemplate(revision), overrides: revision.overrides, configMaps: revision.configMaps };
}

/** Without a guard, `approved` comes back with the present content of the ConfigMaps that change, for the way back. */
export async function buildRevision(
  plane: ControlPlane,
  workload: Workload,
  draft: RevisionDraft,
  approved: Revision,
): Promise<{ revision: Revision; approved: Revision }> {
  const given = new Map(Object.entries(draft.configMaps ?? {}));
  const named = configMapsNamedBy(workload, draft.template);
  const [template] = await Promise.all([
    defaulted(plane, workload, draft.template),
    ...named.filter((name) => given.has(name)).map((name) => plane.configMapFilter.reread(workload.namespace, name)),
  ]);
  const live = liveConfigMaps(plane, workload, template);
  const contentFor = (name: string): ConfigMapContent | undefined => {
    const data = given.get(name);
    if (!data || "hash" in data) return data;
    // The approved overrides stay, as those of the pod template do.
    return contentOf(plane, workload, name, data, approved.configMaps?.[name]?.overrides);
  };
  const contentsOf = (find: (name: string) => ConfigMapContent | undefined): Record<string, ConfigMapContent> =>
    Object.fromEntries(
      named
        .map((name) => [name, find(name)] as const)
        .filter((entry): entry is [string, ConfigMapContent] => entry[1] !== undefined),
    );

  if (approved.overrides) {
    const contents = contentsOf((name) => contentFor(name) ?? approved.configMaps?.[name] ?? live[name]);
    const configMaps = withCopies(workload, contents, approved.configMaps);
    return { revision: revisionOf(template, draft.overrides ?? approved.overrides, configMaps), approved };
  }
  const changed = contentsOf((name) =>
    hasSameData(given.get(name), plane.configMaps.get(workload.namespace, name)) ? undefined : contentFor(name),
  );
  const names = Object.keys(changed);
  // Pods that read a copy go back to the ConfigMap itself when they are replaced anyway.
  if (names.length === 0 && isDeepStrictEqual(template, writtenTemplate(approved)))
    return { revision: approved, approved };
  const copies = new Map(configMapsNamedBy(workload, approved.template).map((name) => [sourceOf(name), name]));
  const before = names.flatMap((name) => {
    const [found, read] = [plane.configMaps.get(workload.namespace, name), copies.get(name)];
    return found
      ? [[name, { ...contentOf(plane, workload, name, found), copy: read === name ? undefined : read }] as const]
      : [];
  });
  return {
    revision: revisionOf(template, undefined, withCopies(workload, changed)),
    approved: before.length > 0 ? { ...approved, configMaps: Object.fromEntries(before) } : approved,
  };
}

/** As the API server would store it. Otherwise its defaults would make finalize restart the pods. */
async function defaulted(plane: ControlPlane, workload: Workload, template: PodTemplate): Promise<PodTemplate> {
  const { kind, template: place } = adapterOf(workload);
  const path = `${pathOf(kind, workload.namespace, workload.name)}?dryRun=All&fieldValidation=Strict`;
  try {
    const body = [{ op: "replace", path: place.path, value: place.write(template) }];
    return place.read((await plane.client.request<WorkloadObject>({ method: "PATCH", path, body })).spec);
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    // A decoding error quotes the whole object before it names the fault.
    const fault = error.message.replace(/Invalid value: "\{.*\}": /s, "").replace(/^ *"" is invalid: patch: /, "");
    const advice = /unmarshal (number|bool) .* of type string/.test(fault) ? ". Put that value in quotes." : "";
    const shown = redactorOf(plane, workload, [{ template }])(fault).slice(0, 600);
    throw new Refusal("release", `Karmada would not accept this release: ${shown}${advice}`);
  }
}
