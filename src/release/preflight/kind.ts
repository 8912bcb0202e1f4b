// Refuses a release that the app's kind of workload cannot take.
import { Refusal } from "../../common/refusal.js";
import { type App, kindsOf } from "../../config/schema.js";
import type { ControlPlane } from "../../karmada/cache/control-plane.js";
import { MEMBER_TIMEOUT_MS } from "../../karmada/members/pods.js";
import { proxied } from "../../karmada/names.js";
import { guardOf } from "../../karmada/observe/guard.js";
import type { TargetCluster } from "../../karmada/observe/placement.js";
import { whyUnproven, proofGaps } from "../../karmada/observe/proof.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import { versionConflict } from "../../karmada/workloads/kruise.js";
import { hasStatus } from "../../kube/client.js";
import { pathOf } from "../../kube/kinds.js";
import { differencesOf, fieldName } from "../../kube/pod-template.js";
import type { Release } from "../../planner/model/release.js";
import { listOf } from "../../planner/model/words.js";

export function cannot({ name, workload }: App, reason: string, advice: string): Refusal {
  return new Refusal("state", `The ${adapterOf(workload).title} of ${name} ${reason}. ${advice}`);
}

export async function checkProof(plane: ControlPlane, app: App): Promise<void> {
  const gaps = await proofGaps(plane, app.workload);
  if (gaps.length > 0)
    throw cannot(
      app,
      `is not rolled out, because its success could not be proven: ${gaps.join("; ")}`,
      "Mend its ResourceInterpreterCustomization, or its entry in `kinds`.",
    );
  const unproven = whyUnproven(plane, app.workload);
  if (unproven) throw new Refusal("state", `${app.name} is not rolled out. ${unproven}`);
  const [given, held] = [app.workload.custom, guardOf(plane, app.workload)?.workload.custom];
  if (held && (held.apiVersion !== given?.apiVersion || held.template !== given.template))
    throw cannot(
      app,
      `has a guard for \`${held.template}\` of ${held.apiVersion}, which is not what \`kinds\` says now`,
      "Change that back, or run `rollout-bot unguard` to have the guard set anew.",
    );
}

export async function checkKind(
  plane: ControlPlane,
  app: App,
  targetClusters: TargetCluster[],
  release: Release,
): Promise<void> {
  const adapter = adapterOf(app.workload);
  const conflict = await versionConflict(plane.client, kindsOf(app));
  if (conflict) throw new Refusal("state", conflict);
  const specs = new Set(targetClusters.map(({ userOverrides }) => userOverrides.object.spec));
  for (const { path } of differencesOf(release.approved.template, release.template)) {
    const reason = [...specs].map((spec) => adapter.refuseChange?.(path, spec)).find(Boolean);
    if (reason) throw cannot(app, reason, `The release changes ${fieldName(path, true)}; apply that outside the bot.`);
  }
  const unseen = targetClusters
    .filter(({ cluster }) => adapter.unreflected && cluster.ready)
    .map(async ({ cluster }) => {
      const { name } = cluster.metadata;
      const path = proxied(name, `${pathOf(adapter.kind)}?limit=1`);
      const error = await plane.client.request({ path, timeoutMs: MEMBER_TIMEOUT_MS }).then(
        () => undefined,
        (cause: unknown) => cause,
      );
      // A member that is merely away can be skipped later.
      return hasStatus(error, 401, 403, 404, 500) || (error && cluster.spec?.syncMode === "Pull") ? [name] : [];
    });
  const closed = (await Promise.all(unseen)).flat();
  if (closed.length > 0)
    throw cannot(
      app,
      `can be followed only through Karmada's cluster proxy, which does not show it to the bot in ${listOf(closed)}`,
      "Give the bot the proxy and member rights.",
    );
}
