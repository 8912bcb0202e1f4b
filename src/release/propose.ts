// Works out which release a command means.
import { basename } from "node:path";
import { Refusal } from "../common/refusal.js";
import { readYaml } from "../common/yaml.js";
import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import type { CachedWorkload } from "../karmada/cache/transforms.js";
import { redactorOf } from "../karmada/observe/secrets.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { hasStatus } from "../kube/client.js";
import { pathOf } from "../kube/kinds.js";
import { changesBetween, revisionOf } from "../kube/pod-template.js";
import type { WorkloadObject } from "../kube/types.js";
import type { PodTemplate } from "../planner/model/pod-template.js";
import type { Release, Revision } from "../planner/model/release.js";
import { edited, type Edits, hasEdits, requireAllowedImages } from "./edit.js";
import { changesLeftOut, manifestFrom } from "./manifest.js";

/** Where a release comes from: flags, or the documents of a manifest. */
export type Origin = { source: string } & ({ edits: Edits } | { documents: unknown[] });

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

export async function propose(plane: ControlPlane, app: App, origin: Origin, by: string): Promise<Proposal> {
  const stable = requireWorkload(plane, app).spec.template;
  const { template, rest } =
    "edits" in origin
      ? { template: edited(app, stable, origin.edits), rest: [] }
      : manifestFrom(origin.documents, origin.source, app.workload, stable);
  requireAllowedImages(app, stable, template);
  const [release, leftOut] = await Promise.all([
    releaseOf(plane, app, template, origin.source, by),
    changesLeftOut(plane, app.workload, rest),
  ]);
  return { release, leftOut };
}

export async function releaseOf(
  plane: ControlPlane,
  app: App,
  template: PodTemplate,
  source: string,
  by: string,
): Promise<Release> {
  const workload = requireWorkload(plane, app);
  const approved = revisionOf(workload.spec.template);
  const revision = await defaulted(plane, app, template);
  return {
    ...revision,
    approved,
    by,
    source,
    changes: changesBetween(approved.template, revision.template, redactorOf(plane, app.workload, [revision])),
    newDependencies: [],
    notes: [],
  };
}

/** As the API server would store it. Otherwise its defaults would make finalize restart the pods. */
async function defaulted(plane: ControlPlane, { workload }: App, template: PodTemplate): Promise<Revision> {
  const { kind, template: place } = adapterOf(workload);
  const path = `${pathOf(kind, workload.namespace, workload.name)}?dryRun=All&fieldValidation=Strict`;
  try {
    const body = [{ op: "replace", path: place.path, value: place.write(template) }];
    return revisionOf(place.read((await plane.client.request<WorkloadObject>({ method: "PATCH", path, body })).spec));
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    // A decoding error quotes the whole object before it names the fault.
    const fault = error.message.replace(/Invalid value: "\{.*\}": /s, "").replace(/^ *"" is invalid: patch: /, "");
    const advice = /unmarshal (number|bool) .* of type string/.test(fault) ? ". Put that value in quotes." : "";
    const shown = redactorOf(plane, workload, [{ template }])(fault).slice(0, 600);
    throw new Refusal("release", `Karmada would not accept this release: ${shown}${advice}`);
  }
}
