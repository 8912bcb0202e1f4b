// The canary workload of a Deployment, and what the user's overrides make of it outside its pod template.
import jsonPatch from "fast-json-patch";
import type { Labels } from "../../planner/model/labels.js";
import { currentRelease, type Rollout } from "../../planner/model/rollout.js";
import { CANARY_LABEL } from "../names.js";
import type { Metadata, Overriders, WorkloadObject, WorkloadSpec } from "../../kube/types.js";
import { withCanaryLabel } from "../observe/fleet.js";
import { isOwnershipMark, labelsToInherit } from "../../kube/owners.js";
import type { UserOverrides, TargetCluster } from "../observe/placement.js";

type Field = "labels" | "annotations";

/** The workload's own values of the labels or annotations that these overriders edit. */
function edited(workload: WorkloadObject | undefined, overriders: Overriders[], field: Field): Labels {
  const keys = overriders.flatMap((each) => {
    const paths = [
      ...(each.plaintext ?? []).map(({ path }) => path),
      ...(each.fieldOverrider ?? []).map(({ fieldPath }) => fieldPath),
    ];
    const named = paths.filter((path) => path.startsWith(`/metadata/${field}/`));
    return [
      ...named.map((path) => jsonPatch.unescapePathComponent(path.split("/")[3] ?? "")),
      ...(each[`${field}Overrider`] ?? []).flatMap(({ value = {} }) => Object.keys(value)),
    ];
  });
  return Object.fromEntries(Object.entries(workload?.metadata[field] ?? {}).filter(([key]) => keys.includes(key)));
}

/**
 * An override that selects by label or by kind reaches the canary workload too, and stops its Work if it cannot apply. So the canary workload
 * has every key that one edits: empty, where the value would mark it as some tool's own.
 */
export function canaryMetadata(
  workload: WorkloadObject | undefined,
  targetClusters: TargetCluster[],
): Pick<Metadata, Field> {
  const overriders = [...new Set(targetClusters.map(({ userOverrides }) => userOverrides))].flatMap(
    ({ outside }) => outside,
  );
  const needed = (field: Field): Labels =>
    Object.fromEntries(
      Object.entries(edited(workload, overriders, field)).map(([key, value]) => [
        key,
        isOwnershipMark(key) ? "" : value,
      ]),
    );
  const inherited = labelsToInherit(workload?.metadata.labels, workload?.spec.template.metadata?.labels);
  const blank = Object.keys(needed("labels")).map((key) => [key, ""] as const);
  return { labels: { ...Object.fromEntries(blank), ...inherited }, annotations: needed("annotations") };
}

function canarySelector({ id }: Rollout, selector: WorkloadSpec["selector"] = {}): WorkloadSpec["selector"] {
  return { ...selector, matchLabels: { ...selector.matchLabels, [CANARY_LABEL]: id } };
}

/**
 * A paused Deployment starts no pod, so wherever the canary workload lands, it runs only where its override unpauses it.
 * It asks for one replica because Karmada schedules none nowhere.
 */
export function canarySpec(rollout: Rollout, workload: WorkloadObject | undefined): object {
  return {
    ...workload?.spec,
    paused: true,
    replicas: 1,
    selector: canarySelector(rollout, workload?.spec.selector),
    template: withCanaryLabel(currentRelease(rollout).template, rollout.id),
  };
}

/** As with the pod template: start from the workload's own values, and replay. What reached the canary workload already is undone so. */
export function canaryOverriders(
  rollout: Rollout,
  workload: WorkloadObject | undefined,
  { outside, object }: UserOverrides,
): Overriders[] {
  if (!workload || outside.length === 0) return [];
  const { template: _, replicas: __, paused: ___, ...spec } = workload.spec;
  const maps = (operator: "add" | "remove", values: (field: Field) => Labels): Overriders =>
    Object.fromEntries(
      (["labels", "annotations"] as const)
        .filter((field) => Object.keys(values(field)).length > 0)
        .map((field) => [`${field}Overrider`, [{ operator, value: values(field) }]]),
    );
  const marks = (field: Field): Labels => {
    const keys = Object.keys({ ...edited(workload, outside, field), ...object.metadata[field] });
    return Object.fromEntries(keys.filter(isOwnershipMark).map((key) => [key, ""]));
  };
  const set = (key: string, value: unknown): NonNullable<Overriders["plaintext"]>[0] => ({
    path: `/spec/${key}`,
    operator: "add",
    value,
  });
  return [
    {
      ...maps("add", (field) => edited(workload, outside, field)),
      plaintext: Object.entries(spec).map(([key, value]) => set(key, value)),
    },
    ...outside,
    { ...maps("remove", marks), plaintext: [set("selector", canarySelector(rollout, object.spec.selector))] },
  ];
}
