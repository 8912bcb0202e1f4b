// The rights that the bot needs, from the same list as the chart's roles, and whether it has them.
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { readYaml } from "../common/yaml.js";
import type { KarmadaClient } from "./client.js";
import type { AnyKind } from "./kinds.js";

const FILE = fileURLToPath(new URL("../../charts/karmada-rollout-bot/rights.yaml", import.meta.url));
const REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

const rules = z.array(z.object({ group: z.string(), resources: z.array(z.string()), verbs: z.array(z.string()) }));
const scopes = z.enum(["cluster", "namespace", "member", "memberCluster"]);
const features = z.record(z.string(), z.partialRecord(scopes, rules));

let list: z.output<typeof features> | undefined;

export interface Right {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
}

/** A key of the list, such as `base`, `proxy` or a kind of workload or check; or a custom kind. */
export type Feature = string | Exclude<AnyKind, string>;

export function rightsOf(feature: Feature, scope: z.output<typeof scopes>): Right[] {
  if (typeof feature !== "string") {
    const own = { group: feature.apiVersion.split("/")[0]!, resource: feature.plural };
    return rightsOf("custom", scope).map((right) => (right.group === "GROUP" ? { ...right, ...own } : right));
  }
  const listed = (list ??= features.parse(readYaml(FILE)[0]))[feature];
  if (!listed) throw new Error(`no rights are listed for ${feature}`);
  return (listed[scope] ?? []).flatMap(({ group, resources, verbs }) =>
    resources.flatMap((path) => {
      const [resource = "", subresource] = path.split("/");
      return verbs.map((verb) => ({ verb, group, resource, subresource }));
    }),
  );
}

export async function isAllowed(client: KarmadaClient, resourceAttributes: Right): Promise<boolean> {
  const body = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec: { resourceAttributes } };
  return (await client.request<{ status: { allowed: boolean } }>({ method: "POST", path: REVIEWS, body })).status
    .allowed;
}
