// Whether the success of a rollout could be proven.
import { hasStatus } from "../../kube/client.js";
import { type Kind, pathOf } from "../../kube/kinds.js";
import type { List } from "../../kube/types.js";
import type { CustomKind } from "../../planner/model/custom-kind.js";
import type { Workload } from "../../planner/model/rollout.js";
import { byName } from "../../planner/model/targets.js";
import { listOf } from "../../planner/model/words.js";
import type { ControlPlane } from "../cache/control-plane.js";

/** Of the interpreters that are compiled into Karmada, and so cannot be listed, those that reflect all that is needed. */
const BUILT_IN = ["apps.kruise.io/v1alpha1 UnitedDeployment"];

interface Customization {
  spec: { target: { apiVersion: string; kind: string }; customizations: { healthInterpretation?: object } };
}

interface Webhooks {
  webhooks: { rules?: Record<"operations" | "apiGroups" | "apiVersions" | "kinds", string[]>[] }[];
}

/** Why no change of one of the workloads could be seen to arrive, and what to do about it. */
export function whyUnproven(plane: ControlPlane, ...workloads: Workload[]): string | undefined {
  return workloads.map((workload) => missingGeneration(plane, workload)).find(Boolean);
}

function missingGeneration(plane: ControlPlane, { namespace, name }: Workload): string | undefined {
  const works = plane.works.entries(`${namespace}/${name}`);
  // A cluster that is away cannot report anew, and can be skipped.
  const clusters = works.flatMap(([cluster, work]) =>
    "lacksGeneration" in work && work.lacksGeneration && plane.clusters.get("", cluster)?.ready ? [cluster] : [],
  );
  if (clusters.length === 0) return undefined;
  return `In ${listOf(clusters.toSorted(byName.compare))}, Karmada reflects the status of ${name} without \`resourceTemplateGeneration\`, \`generation\` or \`observedGeneration\`, so nothing would prove that a change has arrived. Upgrade Karmada and its agents, or mend the ResourceInterpreterCustomization or webhook that reflects this kind's status. Then annotate the workload, to have it reflected anew.`;
}

/** What a custom resource lacks. */
export async function proofGaps(plane: ControlPlane, workload: Workload): Promise<string[]> {
  if (!workload.custom) return [];
  const works = plane.clusters.entries("").flatMap(([cluster]) => plane.workOf(workload, cluster) ?? []);
  // A healthy one with pods has the most to report. What only some clusters lack is their own trouble.
  const telling = works.filter(({ healthy, size }) => healthy && size !== 0);
  const [first, ...others] = (telling.length > 0 ? telling : works).map(({ unproven = [] }) => unproven);
  const unreported = first?.filter((gap) => others.every((gaps) => gaps.includes(gap)));
  return [...(await healthGaps(plane, workload.custom)), ...(unreported ?? ["Karmada has sent it to no cluster yet"])];
}

/** A Work cannot tell, because Karmada calls a kind Healthy whose health it does not interpret. */
async function healthGaps({ client }: ControlPlane, { apiVersion, kind }: CustomKind): Promise<string[]> {
  if (BUILT_IN.includes(`${apiVersion} ${kind}`)) return [];
  const [apiGroups, apiVersions] = apiVersion.split("/");
  const wanted = Object.entries({ operations: "InterpretHealth", apiGroups, apiVersions, kinds: kind });
  const list = async <T>(of: Kind): Promise<T[]> => (await client.find<List<T>>({ path: pathOf(of) }))?.items ?? [];
  try {
    const [customizations, configurations] = await Promise.all([
      list<Customization>("ResourceInterpreterCustomization"),
      list<Webhooks>("ResourceInterpreterWebhookConfiguration"),
    ]);
    const hasScript = customizations.some(
      ({ spec: { target, customizations: own } }) =>
        target.apiVersion === apiVersion && target.kind === kind && own.healthInterpretation,
    );
    const rules = configurations.flatMap(({ webhooks }) => webhooks).flatMap(({ rules: own = [] }) => own);
    const hasWebhook = rules.some((rule: Record<string, string[]>) =>
      wanted.every(([key, value]) => rule[key]?.some((each) => each === value || each === "*")),
    );
    return hasScript || hasWebhook
      ? []
      : ["Karmada has no `healthInterpretation` for it, so it calls it Healthy whatever happens"];
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return ["the bot may not list Karmada's resource interpreters, to see that one judges its health"];
  }
}
