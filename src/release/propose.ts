// Works out which release a command means.
import { basename } from "node:path";
import { Refusal } from "../common/refusal.js";
import { readYaml } from "../common/yaml.js";
import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import type { CachedWorkload } from "../karmada/cache/transforms.js";
import { approvedRevision, changesOf, guardOf, liveRevision } from "../karmada/observe/guard.js";
import { redactorOf } from "../karmada/observe/secrets.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { hasStatus } from "../kube/client.js";
import { pathOf } from "../kube/kinds.js";
import { writerOf } from "../kube/owners.js";
import { revisionOf } from "../kube/pod-template.js";
import type { WorkloadObject } from "../kube/types.js";
import { type Standing, standingOf } from "../planner/model/guard.js";
import type { PodTemplate } from "../planner/model/pod-template.js";
import type { Release } from "../planner/model/release.js";
import type { Revision } from "../planner/model/revision.js";
import { edited, type Edits, hasEdits, requireAllowedImages } from "./edit.js";
import { changesLeftOut, manifestFrom } from "./manifest.js";

/** Where a release comes from: flags, the documents of a manifest, or a revision as Karmada has stored it. */
export type Origin = { source: string } & ({ edits: Edits } | { documents: unknown[] } | { revision: Revision });

export interface Proposal {
  release: Release;
  /** Changes in its manifest that the bot does not roll out. */
  leftOut: string[];
}

export function requireWorkload(plane: ControlPlane, { name, workload }: App): CachedWorkload {
  const found = plane.workloads.get(workload.namespace, workload.name);
  if (found) return found;
  throw new Refusal(
    "unknown",
    `Karmada has no ${adapterOf(workload).title} \`${workload.name}\` in namespace \`${workload.namespace}\`. Check \`namespace\`, \`workload\` and \`context\` of ${name}.`,
  );
}

export function typedOrigin({ image, tag, env, container }: Edits): Origin | undefined {
  if (hasEdits({ image, tag, env })) return { source: "the command", edits: { image, tag, env, container } };
  if (container) throw new Refusal("syntax", "`--container` goes with `--tag`, `--image` or `--env`.");
  return undefined;
}

export function manifestOrigin({ manifest }: App): Origin | undefined {
  if (!manifest) return undefined;
  const source = `manifest ${basename(manifest)}`;
  try {
    return { source, documents: readYaml(manifest) };
  } catch (error) {
    // Further lines of a YAML error quote the file, which may hold a Secret.
    const cause =
      (error as NodeJS.ErrnoException).code === "ENOENT" ? "no such file" : (error as Error).message.split("\n")[0];
    throw new Refusal(
      "release",
      `The bot cannot read ${source}: ${cause}. Mend it, or name the release with \`--tag\`.`,
    );
  }
}

/** The revision that a guard holds, if it stands so. */
export function heldOrigin(
  plane: ControlPlane,
  app: App,
  ...standings: Standing[]
): { source: string; revision: Revision } | undefined {
  const guard = guardOf(plane, app.workload);
  const live = guard && liveRevision(plane, app.workload);
  if (!live || !standings.includes(standingOf(guard, live.fingerprint))) return undefined;
  const { generation: _, ...revision } = live;
  return { source: `a write by ${writerOf(requireWorkload(plane, app))}`, revision };
}

export async function propose(plane: ControlPlane, app: App, origin: Origin, by: string): Promise<Proposal> {
  const approved = approvedRevision(plane, app.workload, requireWorkload(plane, app)).template;
  const inKarmada = guardOf(plane, app.workload) && liveRevision(plane, app.workload)?.fingerprint;
  if ("revision" in origin) {
    // Whoever can write to Karmada is held to a list of images only where the app has one.
    if (app.images) requireAllowedImages(app, approved, origin.revision.template);
    const release = releaseFrom(plane, app, origin.revision, origin.source, by);
    // A restart has no say on the revision that waits, which stays on offer.
    const isAside = inKarmada !== release.fingerprint && heldOrigin(plane, app, "held");
    return { release: isAside ? release : { ...release, inKarmada }, leftOut: [] };
  }
  const { template, rest } =
    "edits" in origin
      ? { template: edited(app, approved, origin.edits), rest: [] }
      : manifestFrom(origin.documents, origin.source, app.workload, approved);
  requireAllowedImages(app, approved, template);
  const [release, leftOut] = await Promise.all([
    releaseOf(plane, app, { template }, origin.source, by),
    changesLeftOut(plane, app.workload, rest),
  ]);
  return { release: { ...release, inKarmada }, leftOut };
}

/** Under a guard, it keeps the approved overrides unless it has its own. */
export async function releaseOf(
  plane: ControlPlane,
  app: App,
  given: Omit<Revision, "fingerprint">,
  source: string,
  by: string,
): Promise<Release> {
  const template = await defaulted(plane, app, given.template);
  const approved = guardOf(plane, app.workload)?.approved.overrides;
  return releaseFrom(plane, app, revisionOf(template, approved && (given.overrides ?? approved)), source, by);
}

function releaseFrom(plane: ControlPlane, app: App, revision: Revision, source: string, by: string): Release {
  const approved = approvedRevision(plane, app.workload, requireWorkload(plane, app));
  const changes = changesOf(plane, app.workload, approved, revision);
  return { ...revision, approved, by, source, changes, newDependencies: [], notes: [] };
}

/** As the API server would store it. Otherwise its defaults would make finalize restart the pods. */
async function defaulted(plane: ControlPlane, { workload }: App, template: PodTemplate): Promise<PodTemplate> {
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
