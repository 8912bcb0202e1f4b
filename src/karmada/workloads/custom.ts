// The adapter of a custom resource, built from its description. It can do `rolling` alone.
import { valueAt } from "../../kube/pod-template.js";
import type { Pod, Status, WorkloadSpec } from "../../kube/types.js";
import type { CustomKind } from "../../planner/model/custom-kind.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import { type Adapter, strategyObstacle } from "./adapter.js";
import { deployment } from "./deployment.js";

const COUNTS = ["replicas", "updated", "available"] as const;

/** An object that has none there reads as one without containers, because a watch must get past it. */
export function templateAt(path: string): Adapter["template"] {
  return {
    path,
    read(spec) {
      const found = valueAt({ spec }, path.split("/").slice(1)) as PodTemplate | undefined;
      return Array.isArray(found?.spec?.containers) ? found : { spec: { containers: [] } };
    },
    write: (template) => template,
  };
}

export function customAdapter(custom: CustomKind): Adapter {
  const fields = custom.status;
  const template = templateAt(`/${custom.template.replaceAll(".", "/")}`);
  const count = (status: Status, name: (typeof COUNTS)[number]): number | undefined => numberAt(status, fields[name]);
  const sizeIn = (spec: WorkloadSpec): number | undefined => numberAt({ spec }, custom.replicas);

  return {
    kind: custom,
    title: custom.kind,
    template,
    // Controllers leave out a count of 0.
    counts: (status, spec) => ({
      replicas: count(status, "replicas") ?? 0,
      updated: count(status, "updated") ?? 0,
      available: count(status, "available") ?? 0,
      size: sizeIn(spec),
    }),
    observedGeneration: (status) => numberAt(status, fields.observedGeneration),
    unproven(status, spec, health) {
      const mustHavePods = health === "Healthy" && sizeIn(spec) !== 0;
      const observed = numberAt(status, fields.observedGeneration);
      const gaps = [
        sizeIn(spec) === undefined && `it has no number of pods at \`${custom.replicas}\``,
        health === "Unknown" && "Karmada's `healthInterpretation` fails on it",
        observed === undefined &&
          `Karmada reflects no \`status.${fields.observedGeneration}\`, to show that its controller has acted`,
        status.generation === undefined &&
          "Karmada reflects no `status.generation`, to compare the observed generation with",
        (observed ?? Infinity) < (status.generation ?? 0) &&
          `\`status.${fields.observedGeneration}\` is behind its generation, so its controller is not at work`,
        status.resourceTemplateGeneration === undefined &&
          "Karmada reflects no `status.resourceTemplateGeneration`, to show that the bot's spec has arrived",
        ...COUNTS.map(
          (name) =>
            mustHavePods && count(status, name) === undefined && `Karmada reflects no \`status.${fields[name]}\``,
        ),
      ];
      return gaps.filter((gap) => gap !== false);
    },
    // Its controller's pace is not known.
    ownLimits: () => ({ surge: 0, unavailable: "100%" }),
    obstacle: (spec) => deployment.obstacle(spec) ?? strategyObstacle(spec),
    selector: (spec) => ({ matchLabels: template.read(spec).metadata?.labels }),
    newest: ({ object }) => Promise.resolve((pod) => isMadeFrom(template.read(object.spec), pod)),
    podSuffix: "[a-z0-9-]+",
  };
}

/** Some controllers write a generation as text. */
function numberAt(object: object, path: string): number | undefined {
  const value = valueAt(object, path.split("."));
  return (typeof value === "number" || typeof value === "string") && /^\d+$/.test(String(value))
    ? Number(value)
    : undefined;
}

/** No label is known to name a pod's revision. Others may add to a pod, so it need only have what the template has. */
function isMadeFrom({ metadata, spec }: PodTemplate, pod: Pod): boolean {
  const annotations = Object.entries(metadata?.annotations ?? {});
  return (
    annotations.every(([key, value]) => pod.metadata.annotations?.[key] === value) &&
    spec.containers.every(({ name, image, env = [] }) => {
      const own = pod.spec?.containers.find((container) => container.name === name);
      const has = (variable: (typeof env)[number]): boolean =>
        own?.env?.some((each) => each.name === variable.name && (each.value ?? "") === (variable.value ?? "")) ?? false;
      return own?.image === image && env.every(has);
    })
  );
}
