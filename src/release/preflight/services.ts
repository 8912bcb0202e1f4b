// New pods have to stay behind the app's Services.
import { Refusal } from "../../common/refusal.js";
import { bindingName } from "../../karmada/names.js";
import type { ServiceObject } from "../../karmada/traffic/sources.js";
import { pathOf } from "../../kube/kinds.js";
import type { List } from "../../kube/types.js";
import { labelsMatch } from "../../planner/model/labels.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import type { Release } from "../../planner/model/release.js";
import { listOf } from "../../planner/model/words.js";
import { nameOf, type PlacedApp } from "./placed.js";

export function selects({ spec: { selector } }: ServiceObject, template: PodTemplate | undefined): boolean {
  return Object.keys(selector ?? {}).length > 0 && labelsMatch(template?.metadata?.labels, { matchLabels: selector });
}

export async function checkServices({ plane, app, targetClusters }: PlacedApp, release: Release): Promise<string[]> {
  const { namespace } = app.workload;
  const { items } = await plane.client.request<List<ServiceObject>>({ path: pathOf("Service", namespace) });

  const portsOf = ({ spec }: PodTemplate): unknown[] =>
    spec.containers.flatMap(({ ports = [] }) => ports.map(({ name }) => name));

  for (const service of items.filter((candidate) => selects(candidate, release.approved.template))) {
    const { name } = service.metadata;
    if (!selects(service, release.template)) {
      throw new Refusal(
        "release",
        `The release's pods would leave Service \`${name}\`: they lack a label that it selects. Keep the label, or change the Service first.`,
      );
    }
    const lost = service.spec.ports?.find(
      ({ targetPort }) =>
        typeof targetPort === "string" &&
        portsOf(release.approved.template).includes(targetPort) &&
        !portsOf(release.template).includes(targetPort),
    );
    if (lost)
      throw new Refusal(
        "release",
        `The release's pods would leave Service \`${name}\`: they have no port named \`${lost.targetPort}\`.`,
      );
  }

  const reached = new Set(
    items
      .filter((service) => selects(service, release.template))
      .flatMap(({ metadata }) => plane.bindings.get(namespace, bindingName("Service", metadata.name))?.applied ?? []),
  );
  const unreached = targetClusters.map(nameOf).filter((name) => !reached.has(name));
  // Pods on each node, and sidecars, get their work in other ways.
  if (unreached.length === 0 || /DaemonSet|SidecarSet/.test(app.workload.kind)) return [];
  return [
    `No Service from Karmada selects the new pods in ${listOf(unreached)}. A canary there gets no traffic, so its health proves little.`,
  ];
}
