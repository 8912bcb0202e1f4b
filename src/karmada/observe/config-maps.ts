// The ConfigMaps that belong to a revision.
import { type ConfigMapData, copyName, dataOf, hasSameData } from "../../kube/config-map.js";
import { isClusterScoped, typeOf } from "../../kube/kinds.js";
import { fingerprintOf, referencesOf } from "../../kube/pod-template.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import type { Release } from "../../planner/model/release.js";
import type { ConfigMapContent, Dependency, OverrideRules, Revision } from "../../planner/model/revision.js";
import type { Workload } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { bindingName } from "../names.js";
import { userRules } from "./placement.js";

/** Each cluster makes its own. */
export const ROOT_CA = "kube-root-ca.crt";

export function configMapsNamedBy(workload: Workload, template: PodTemplate): string[] {
  if (isClusterScoped(workload.kind)) return [];
  const names = [...referencesOf(template).values()].filter(({ kind }) => kind === "ConfigMap").map(({ name }) => name);
  return names.filter((name) => name !== ROOT_CA);
}

/** What Karmada does not send is the member's own, whatever the control plane has under that name. */
export function isPropagated(
  plane: ControlPlane,
  { namespace, kind, name }: Workload,
  dependency: Dependency,
): boolean {
  const binding = plane.bindings.get(namespace, bindingName(dependency.kind, dependency.name));
  return binding !== undefined || plane.bindings.get(namespace, bindingName(kind, name))?.propagateDeps === true;
}

/** The user's overrides of a ConfigMap's data. They do not select a copy, so the bot replays them. */
function overridesOf(plane: ControlPlane, { namespace }: Workload, name: string): OverrideRules {
  const metadata = { name, namespace, labels: plane.configMaps.get(namespace, name)?.metadata.labels };
  const isOfData = (path: string): boolean => /^\/(data|binaryData)(\/|$)/.test(path);
  return userRules(plane, namespace, { ...typeOf("ConfigMap"), metadata }).flatMap(({ targetCluster, overriders }) => {
    const lists = Object.entries({
      fieldOverrider: overriders.fieldOverrider?.filter(({ fieldPath }) => isOfData(fieldPath)),
      plaintext: overriders.plaintext?.filter(({ path }) => isOfData(path)),
    }).filter(([, list]) => list?.length);
    return lists.length > 0 ? [{ ...(targetCluster && { targetCluster }), overriders: Object.fromEntries(lists) }] : [];
  });
}

export function contentOf(
  plane: ControlPlane,
  workload: Workload,
  name: string,
  given: ConfigMapData,
  overrides = overridesOf(plane, workload, name),
): ConfigMapContent {
  const { data, binaryData } = dataOf(given);
  const digest = "digest" in given ? given.digest : fingerprintOf({ data, binaryData });
  return { data, binaryData, overrides, hash: fingerprintOf([digest, overrides]) };
}

/** Those that a template names, as Karmada has them. */
export function liveConfigMaps(
  plane: ControlPlane,
  workload: Workload,
  template: PodTemplate,
): Record<string, ConfigMapContent> {
  return Object.fromEntries(
    configMapsNamedBy(workload, template).flatMap((name) => {
      const found = plane.configMaps.get(workload.namespace, name);
      const counts = found && isPropagated(plane, workload, { kind: "ConfigMap", name });
      return counts ? [[name, contentOf(plane, workload, name, found)]] : [];
    }),
  );
}

/** Pods go on reading what `running` has for unchanged content, and read a copy of any other. */
export function withCopies(
  workload: Workload,
  contents: Record<string, ConfigMapContent>,
  running: Revision["configMaps"] = {},
): Record<string, ConfigMapContent> {
  return Object.fromEntries(
    Object.entries(contents).map(([name, content]) => {
      const copy =
        running[name]?.hash === content.hash ? running[name].copy : copyName(name, content.hash, workload.name);
      return [name, { ...content, copy }];
    }),
  );
}

export function copiesIn({ configMaps = {} }: Revision): Dependency[] {
  return Object.values(configMaps).flatMap(({ copy }) => (copy ? [{ kind: "ConfigMap", name: copy }] : []));
}

/** Those that the release changes, and that nobody else has written since it was made. */
export function unsavedConfigMaps(plane: ControlPlane, { namespace }: Workload, release: Release): string[] {
  return Object.entries(release.configMaps ?? {}).flatMap(([name, content]) => {
    const live = plane.configMaps.get(namespace, name);
    return !hasSameData(live, content) && hasSameData(live, release.approved.configMaps?.[name]) ? [name] : [];
  });
}
