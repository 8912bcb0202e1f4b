// The images of a release: which are new, and what they are in one cluster.
import { isDeepStrictEqual } from "node:util";
import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import { render, replayFor, type TargetCluster, targetClustersOf } from "../karmada/observe/placement.js";
import { identityOf } from "../kube/image.js";
import { type Container, containersOf, type PodTemplate } from "../planner/model/pod-template.js";
import type { Release } from "../planner/model/release.js";
import { imagesOf, type Revision, revisionIn } from "../planner/model/revision.js";
import type { Workload } from "../planner/model/rollout.js";

type Step = Revision & Pick<Release, "approved">;

export function imagesOutside(images: string[], others: string[]): string[] {
  const known = new Set(others.map((image) => identityOf(image).id));
  return images.filter((image) => !known.has(identityOf(image).id));
}

function containersAt(revision: Revision, overrides: Revision, target: TargetCluster | undefined): Container[] {
  return containersOf(render(revision.template, target ? replayFor(overrides, target) : []).template);
}

/** Under a guard an override may bring one too. Another registry for the same tag or digest is a mirror, and not new. */
export function newImagesOf(plane: ControlPlane, app: App, release: Step): string[] {
  const overridden = app.workloads.flatMap((workload) => {
    const [own, approved] = [revisionIn(release, workload), revisionIn(release.approved, workload)];
    if (isDeepStrictEqual(own.overrides, approved.overrides)) return [];
    return targetClustersOf(plane, workload).flatMap((target) => {
      const known = [...containersOf(own.template), ...containersAt(own, approved, target)];
      const isKnown = ({ name, image }: Container): boolean =>
        known.some((other) => other.name === name && identityOf(other.image).version === identityOf(image).version);
      return containersAt(own, own, target).flatMap((container) => (isKnown(container) ? [] : [container.image]));
    });
  });
  return imagesOutside([...new Set([...imagesOf(release), ...overridden])], imagesOf(release.approved));
}

/**
 * A Job's pod template with the release's images. A container takes the image of the app's container that has its
 * repository, or had it before, as the user's overrides make it in this cluster.
 */
export function withReleaseImages(
  plane: ControlPlane,
  workloads: Workload[],
  release: Release,
  cluster: string,
  template: PodTemplate,
): PodTemplate {
  const sources = workloads.flatMap((workload) => {
    const [own, approved] = [revisionIn(release, workload), revisionIn(release.approved, workload)];
    const target = targetClustersOf(plane, workload).find((each) => each.cluster.metadata.name === cluster);
    const there = containersAt(own, own, target);
    return containersOf(own.template).map(({ name, image }) => {
      const imageIn = (containers: Container[]): string =>
        containers.find((each) => each.name === name)?.image ?? image;
      const before = imageIn(containersOf(approved.template));
      const repositories = [image, before].map((each) => identityOf(each).repository);
      return { repositories, image: imageIn(there), isChanged: before !== image };
    });
  });
  sources.sort((a, b) => Number(b.isChanged) - Number(a.isChanged));
  const result = structuredClone(template);
  for (const container of containersOf(result)) {
    const { repository } = identityOf(container.image);
    container.image = sources.find(({ repositories }) => repositories.includes(repository))?.image ?? container.image;
  }
  return result;
}

/** Of another app's images, those to take in place of one's own. `ambiguous`: repositories of which it has several. */
export function imagesToTake(theirs: string[], own: string[]): { images: string[]; ambiguous: string[] } {
  const taken = { images: [] as string[], ambiguous: [] as string[] };
  for (const repository of new Set(own.map((image) => identityOf(image).repository))) {
    const isOfIt = (image: string): boolean => identityOf(image).repository === repository;
    const [offered, running] = [theirs.filter(isOfIt), own.filter(isOfIt)];
    if (imagesOutside(offered, running).length + imagesOutside(running, offered).length === 0) continue;
    if (offered.length > 1) taken.ambiguous.push(repository);
    else taken.images.push(...offered);
  }
  return taken;
}
