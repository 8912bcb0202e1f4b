// Which other tools manage a workload, going by the marks that they leave on it and by who has written its spec.
import type { Labels } from "../planner/model/labels.js";
import type { Metadata, WorkloadObject } from "./types.js";

const FLUX = /^(kustomize|helm)\.toolkit\.fluxcd\.io\//;
const ARGO = /^argocd\.argoproj\.io\/(tracking-id|instance)$/;
/** Argo CD 2 tracks by `app.kubernetes.io/instance` alone, which Helm and people set too. */
const ARGO_MANAGER = /^argocd-(application-)?controller$/;
const FLUX_MANAGER = /^(kustomize|helm)-controller$/;

const COMMIT_KEY = /(commit([-_.]?(id|sha|hash))?|git[-_.]?sha|revision)$/i;

const MARK_DOMAINS = [
  "karmada.io",
  "applyset.kubernetes.io",
  "kubectl.kubernetes.io",
  "config.k8s.io",
  "argoproj.io",
  "fluxcd.io",
  "helm.sh",
  "k14s.io",
  "cattle.io",
  "gke.io",
  "kluctl.io",
  "oam.dev",
  "open-cluster-management.io",
  "skaffold.dev",
  "spinnaker.io",
  "tanka.dev",
  "werf.io",
];
const MARK_KEYS = ["app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "heritage", "release"];

export function gitOpsOwner(
  workload: { metadata: Metadata; managers: string[] } | undefined,
): "Argo CD" | "Flux" | undefined {
  const { metadata, managers = [] } = workload ?? {};
  const marks = Object.keys({ ...metadata?.labels, ...metadata?.annotations });
  const has = (mark: RegExp, manager: RegExp): boolean =>
    marks.some((each) => mark.test(each)) || managers.some((each) => manager.test(each));
  return has(ARGO, ARGO_MANAGER) ? "Argo CD" : has(FLUX, FLUX_MANAGER) ? "Flux" : undefined;
}

export function helmRelease({ annotations }: Metadata): string | undefined {
  return annotations?.["meta.helm.sh/release-name"];
}

/** On a canary workload, such a label or annotation would have Karmada take it for claimed, or a tool prune it. */
export function isOwnershipMark(key: string): boolean {
  const domain = `.${key.slice(0, Math.max(0, key.indexOf("/")))}`;
  return MARK_KEYS.includes(key) || MARK_DOMAINS.some((each) => domain.endsWith(`.${each}`));
}

/** No list knows every tool. Tools mark the object and not its pods, under a prefix, so such labels are left out too. */
export function labelsToInherit(labels: Labels = {}, ofPods: Labels = {}): Labels {
  const describes = (key: string): boolean =>
    !key.includes("/") || key.startsWith("app.kubernetes.io/") || Object.hasOwn(ofPods, key);
  return Object.fromEntries(Object.entries(labels).filter(([key]) => describes(key) && !isOwnershipMark(key)));
}

/** Who last wrote the spec, and from which commit, as far as the object tells. */
export function writerOf({
  metadata,
  spec,
  writer = "someone",
}: Partial<WorkloadObject> & { writer?: string }): string {
  const marks = [metadata, spec?.template.metadata].flatMap((each) =>
    Object.entries({ ...each?.annotations, ...each?.labels }),
  );
  const commit = marks.flatMap(
    ([key, value]) => (COMMIT_KEY.test(key) && /\b[\da-f]{7,40}$/.exec(value)?.[0]) || [],
  )[0];
  return `${writer.slice(0, 60)}${commit ? ` (commit ${commit.slice(0, 12)})` : ""}`;
}
