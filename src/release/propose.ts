// Works out which release a command means.
import { basename } from "node:path";
import { Refusal } from "../common/refusal.js";
import { readYaml } from "../common/yaml.js";
import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import type { CachedWorkload } from "../karmada/cache/transforms.js";
import { appGuardOf, changesIn, writerOfChange } from "../karmada/observe/app.js";
import { approvedRevision } from "../karmada/observe/guard.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { writtenTemplate } from "../kube/config-map.js";
import { gitOpsOwner } from "../kube/owners.js";
import type { Standing } from "../planner/model/guard.js";
import { containersOf } from "../planner/model/pod-template.js";
import type { Release } from "../planner/model/release.js";
import { combined, imagesOf, type Revision, revisionIn } from "../planner/model/revision.js";
import { editedAll } from "./edit-all.js";
import { type Edits, hasEdits, requireAllowedImages } from "./edit.js";
import { changesLeftOut, type Manifest, manifestFrom } from "./manifest.js";
import { buildRevision, type RevisionDraft } from "./revision.js";

/** Where a release comes from: flags, the documents of a manifest, or a revision as Karmada has stored it. */
export type Origin = { source: string } & ({ edits: Edits } | { documents: unknown[] } | { revision: Revision });

export interface Proposal {
  release: Release;
  /** Changes in its manifest that the bot does not roll out. */
  leftOut: string[];
}

export function requireWorkload(plane: ControlPlane, { name, workload }: App): CachedWorkload {
  const found = plane.workloads.get(workload.namespace, workload.name);
  if (workload.custom && found?.spec.template.spec.containers.length === 0)
    throw new Refusal(
      "state",
      `${workload.kind} \`${workload.name}\` has no pod template at \`${workload.custom.template}\`. Check its \`template\` in \`kinds\`.`,
    );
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
  const guard = appGuardOf(plane, app);
  if (!guard || !standings.includes(guard.standing)) return undefined;
  const { record, live } = guard;
  return { source: `a write by ${writerOfChange(plane, app, record.approved, live)}`, revision: live };
}

export function requireApproved(plane: ControlPlane, app: App): Revision {
  return combined(
    app.workloads.map((workload) => [
      workload.name,
      approvedRevision(plane, workload, requireWorkload(plane, { ...app, workload })),
    ]),
  );
}

export async function propose(plane: ControlPlane, app: App, origin: Origin, by: string): Promise<Proposal> {
  const approved = requireApproved(plane, app);
  const guard = appGuardOf(plane, app);
  const inKarmada = guard?.live.fingerprint;
  if ("revision" in origin) {
    // Whoever can write to Karmada is held to a list of images only where the app has one.
    if (app.images) requireAllowedImages(app, imagesOf(approved), imagesOf(origin.revision));
    const release = releaseFrom(plane, app, origin.revision, origin.source, by);
    // A restart has no say on the revision that waits, which stays on offer.
    const isAside = inKarmada !== release.fingerprint && guard?.standing === "held";
    return { release: isAside ? release : { ...release, inKarmada }, leftOut: [] };
  }
  const running = new Map(
    app.workloads.map((workload) => [workload.name, writtenTemplate(revisionIn(approved, workload))]),
  );
  // Git would write the ConfigMap to every cluster at once, and never name the copy that the new pods read.
  const takesConfigMaps =
    guard !== undefined ||
    !app.workloads.some(
      (workload) => app.gitops ?? gitOpsOwner(plane.workloads.get(workload.namespace, workload.name)),
    );
  const {
    templates,
    configMaps = {},
    rest = [],
  }: Pick<Manifest, "templates"> & Partial<Manifest> = "edits" in origin
    ? { templates: editedAll(app, running, origin.edits) }
    : manifestFrom(origin.documents, origin.source, app.workloads, running, takesConfigMaps);
  requireAllowedImages(
    app,
    imagesOf(approved),
    [...templates.values()].flatMap((template) => containersOf(template).map(({ image }) => image)),
  );
  const drafts = new Map([...templates].map(([name, template]) => [name, { template, configMaps }]));
  const [release, leftOut] = await Promise.all([
    releaseOf(plane, app, drafts, origin.source, by),
    changesLeftOut(plane, app.workload, rest),
  ]);
  return { release: { ...release, inKarmada }, leftOut };
}

/** `drafts` are by workload. One that has none stays as it is. */
export async function releaseOf(
  plane: ControlPlane,
  app: App,
  drafts: Map<string, RevisionDraft>,
  source: string,
  by: string,
): Promise<Release> {
  const running = requireApproved(plane, app);
  const built = await Promise.all(
    app.workloads.map(async (workload) => {
      const [draft, approved] = [drafts.get(workload.name), revisionIn(running, workload)];
      return {
        name: workload.name,
        ...(draft ? await buildRevision(plane, workload, draft, approved) : { revision: approved, approved }),
      };
    }),
  );
  const [revision, approved] = (["revision", "approved"] as const).map((key) =>
    combined(built.map((each) => [each.name, each[key]])),
  );
  return releaseFrom(plane, app, revision!, source, by, approved);
}

function releaseFrom(
  plane: ControlPlane,
  app: App,
  revision: Revision,
  source: string,
  by: string,
  approved = requireApproved(plane, app),
): Release {
  const changes = changesIn(plane, app, approved, revision);
  return { ...revision, approved, by, source, changes, newDependencies: [], notes: [] };
}
