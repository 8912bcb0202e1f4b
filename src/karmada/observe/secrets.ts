import { type Redactor, redactorFor } from "../../common/redact.js";
import type { Release } from "../../planner/model/release.js";
import type { Workload } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { guardName } from "../names.js";
import { render, targetClustersOf } from "./placement.js";

/** Hides the secrets of a workload and of these releases, as each cluster has them under the user's overrides. */
export function redactorOf(
  plane: ControlPlane,
  workload: Workload,
  releases: (Pick<Release, "template"> & Partial<Pick<Release, "approved">>)[],
): Redactor {
  let hide: Redactor | undefined;
  const collect = (): Redactor => {
    const templates = releases.flatMap(({ template, approved }) =>
      approved ? [template, approved.template] : [template],
    );
    const overridesByCluster = [
      ...new Set(targetClustersOf(plane, workload).map(({ userOverrides }) => userOverrides)),
    ];
    return redactorFor(
      plane.workloads.get(workload.namespace, workload.name),
      // What the clusters run, while Karmada has another revision.
      plane.overrides.get(workload.namespace, guardName(workload))?.spec,
      templates,
      overridesByCluster.map(({ object, replay }) => [object, templates.map((each) => render(each, replay).template)]),
    );
  };
  // Most plans have nothing to hide, so they do not pay for this.
  return (text) => (hide ??= collect())(text);
}
