import { type Redactor, redactorFor } from "../redact.js";
import type { Release, Workload } from "../rollout/model.js";
import type { ControlPlane } from "./control-plane.js";
import { render, sitesOf } from "./placement.js";

/** Hides the secrets of a workload and of these releases, as each cluster has them under the user's overrides. */
export function redactorOf(
  plane: ControlPlane,
  workload: Workload,
  releases: (Pick<Release, "template"> & Partial<Pick<Release, "base">>)[],
): Redactor {
  let hide: Redactor | undefined;
  const collect = (): Redactor => {
    const templates = releases.flatMap(({ template, base }) => (base ? [template, base.template] : [template]));
    const overlays = [...new Set(sitesOf(plane, workload).map(({ overlay }) => overlay))];
    return redactorFor(
      plane.workloads.get(workload.namespace, workload.name),
      templates,
      overlays.map(({ object, replay }) => [object, templates.map((each) => render(each, replay).template)]),
    );
  };
  // Most plans have nothing to hide, so they do not pay for this.
  return (text) => (hide ??= collect())(text);
}
