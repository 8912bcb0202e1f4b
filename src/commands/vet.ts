// Refuses what would go wrong in the members, before anything is written.
import type { App } from "../config/schema.js";
import { hasStatus } from "../karmada/client.js";
import type { ControlPlane } from "../karmada/control-plane.js";
import type { WorkloadDigest } from "../karmada/digests.js";
import { bindingName, type Kind, pathOf, proxied } from "../karmada/names.js";
import type { List, Metadata } from "../karmada/objects.js";
import { retainsReplicas } from "../karmada/observe.js";
import { gitOpsOwner, helmRelease } from "../karmada/owners.js";
import { conflictOf, type Overlay, render, type Site } from "../karmada/placement.js";
import { type Reference, referencesOf } from "../karmada/template.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { labelsMatch } from "../rollout/labels.js";
import type { Dependency, Release } from "../rollout/model.js";
import type { PodTemplate } from "../rollout/pod-template.js";
import { changeWords, listOf } from "../rollout/words.js";
import { vetKind } from "./kinds.js";
import { Refusal } from "./refusal.js";

const METADATA_ONLY = { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json" };

interface Service {
  metadata: Metadata;
  spec: { selector?: Record<string, string>; ports?: { targetPort?: number | string }[] };
}

export interface Subject {
  plane: ControlPlane;
  app: App;
  workload: WorkloadDigest;
  sites: Site[];
}

const nameOf = (site: Site): string => site.cluster.metadata.name;

/** Every cluster of the app counts, named or not, because finalize brings the release to all. */
export async function vetted(subject: Subject, release: Release): Promise<Release> {
  for (const [overlay, names] of byOverlay(subject.sites)) {
    const conflict = conflictOf(release.base, release, overlay);
    if (conflict) throw new Refusal("release", `In ${listOf(names)}, ${conflict}. Change that first.`);
  }
  await vetKind(subject.plane, subject.app, subject.sites, release);
  const [trafficNotes, carries] = await Promise.all([vetServices(subject, release), vetDependencies(subject, release)]);
  const helm = helmRelease(subject.workload.metadata);

  const helmNote = `Helm release ${helm} manages this workload. Its next upgrade must carry ${changeWords(release.changes)}, or it undoes this release.`;
  const isHelms = helm && !(subject.app.gitops ?? gitOpsOwner(subject.workload));
  return {
    ...release,
    carries,
    drops: droppedBy(subject, release),
    notes: [...trafficNotes, ...(isHelms ? [helmNote] : [])],
  };
}

function byOverlay(sites: Site[]): Map<Overlay, string[]> {
  const groups = new Map<Overlay, string[]>();
  for (const site of sites) groups.set(site.overlay, [...(groups.get(site.overlay) ?? []), nameOf(site)]);
  return groups;
}

async function vetServices({ plane, app, sites }: Subject, release: Release): Promise<string[]> {
  const { namespace } = app.workload;
  const { items } = await plane.client.request<List<Service>>({ path: pathOf("Service", namespace) });
  const selects = ({ spec: { selector } }: Service, { metadata }: PodTemplate): boolean =>
    Object.keys(selector ?? {}).length > 0 && labelsMatch(metadata?.labels, { matchLabels: selector });
  const portsOf = ({ spec }: PodTemplate): unknown[] =>
    spec.containers.flatMap(({ ports = [] }) => ports.map(({ name }) => name));

  for (const service of items.filter((candidate) => selects(candidate, release.base.template))) {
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
        portsOf(release.base.template).includes(targetPort) &&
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
  const unreached = sites.map(nameOf).filter((name) => !reached.has(name));
  // Pods on each node, and sidecars, get their work in other ways.
  if (unreached.length === 0 || /DaemonSet|SidecarSet/.test(app.workload.kind)) return [];
  return [
    `No Service from Karmada selects the new pods in ${listOf(unreached)}. A canary there gets no traffic, so its health proves little.`,
  ];
}

/** What leaves the members with the template before the release, because only that brought it there. */
function droppedBy({ plane, app: { workload } }: Subject, release: Release): Dependency[] {
  const { namespace } = workload;
  const own = bindingName(workload.kind, workload.name);
  const kept = referencesOf(release.template);
  return [...referencesOf(release.base.template)]
    .filter(([id]) => adapterOf(workload).copied && !kept.has(id))
    .map(([, { kind, name }]) => ({ kind, name }))
    .filter(({ kind, name }) => plane.bindings.get(namespace, bindingName(kind, name))?.requiredBy.includes(own));
}

/** Returns what the copy has to carry. */
async function vetDependencies({ plane, app, sites }: Subject, release: Release): Promise<Dependency[]> {
  const { namespace, kind, name } = app.workload;
  const { copied, title: kindTitle } = adapterOf(app.workload);
  const followsTemplate = copied && plane.bindings.get(namespace, bindingName(kind, name))?.propagateDeps;
  const needed = new Map<string, { reference: Reference; clusters: string[] }>();
  for (const [{ replay }, names] of byOverlay(sites)) {
    const known = referencesOf(render(release.base.template, replay).template);
    for (const [id, reference] of referencesOf(render(release.template, replay).template)) {
      if (!known.has(id)) needed.set(id, { reference, clusters: [...(needed.get(id)?.clusters ?? []), ...names] });
    }
  }

  const carries: Dependency[] = [];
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
    if (inKarmada && followsTemplate) carries.push({ kind: reference.kind, name: reference.name });
    if ((inKarmada && followsTemplate) || reference.optional) continue;
    // An operator in the member may make it, as with external secrets.
    const local = await Promise.all(lacking.map((cluster) => exists(proxied(cluster, path)).catch(() => false)));
    const missing = lacking.filter((_, index) => !local[index]);
    if (missing.length === 0) continue;
    const propagate = copied
      ? "Propagate it, or set `propagateDeps: true` in the app's PropagationPolicy."
      : `Propagate it first, with a policy of its own: only a canary workload could bring it along, and this ${kindTitle} gets none.`;
    const fix = inKarmada ? propagate : "Create it in Karmada first.";
    throw new Refusal("release", `The release names ${title}, which will not be in ${listOf(missing)}. ${fix}`);
  }
  return carries;
}

/** What owns the replica count, if not the scheduler alone. */
export async function autoscalerOf({
  plane,
  workload,
}: Pick<Subject, "plane" | "workload">): Promise<string | undefined> {
  const { kind, metadata } = workload;
  // A partition follows the count and sets none.
  if (kind !== "Deployment") return undefined;
  if (retainsReplicas(metadata)) return "The `retain-replicas` label";
  type Autoscaler = { metadata: Metadata; spec: { scaleTargetRef: { kind: string; name: string } } };
  const owners = await Promise.all(
    (["HorizontalPodAutoscaler", "FederatedHPA"] as const).map(async (type) => {
      const list = await plane.client.find<List<Autoscaler>>({ path: pathOf(type, metadata.namespace) });
      const owner = list?.items.find(
        ({ spec: { scaleTargetRef } }) => scaleTargetRef.kind === kind && scaleTargetRef.name === metadata.name,
      );
      return owner && `${type} \`${owner.metadata.name}\``;
    }),
  );
  return owners.find(Boolean);
}

export async function vetStrategy(subject: Subject, verb: "canary" | "rolling" | "wave"): Promise<void> {
  const { app, workload } = subject;
  if (verb !== "rolling" && workload.spec.strategy?.type === "Recreate") {
    throw new Refusal(
      "state",
      `${app.name} has the Recreate strategy, so old and new pods must never run side by side. Use \`rolling\`.`,
    );
  }
  const autoscaler = verb === "wave" && (await autoscalerOf(subject));
  if (autoscaler)
    throw new Refusal(
      "state",
      `${autoscaler} owns the pod count of ${app.name}, and a wave would fight it. Use \`canary\` or \`rolling\`.`,
    );
}
