// Which other tools manage a workload, going by the marks that they leave on it.
import type { Labels } from "../rollout/labels.js";
import type { Metadata } from "./objects.js";

const FLUX = /^(kustomize|helm)\.toolkit\.fluxcd\.io\//;
const ARGO = /^argocd\.argoproj\.io\/(tracking-id|instance)$/;
/** Argo CD 2 tracks by this label, but Helm and people set it too. */
const INSTANCE = "app.kubernetes.io/instance";

export function gitOpsOwner(metadata: Metadata | undefined): "Argo CD" | "Flux" | undefined {
  const marks = Object.keys({ ...metadata?.labels, ...metadata?.annotations });
  if (marks.some((mark) => ARGO.test(mark))) return "Argo CD";
  return marks.some((mark) => FLUX.test(mark)) ? "Flux" : undefined;
}

export function helmRelease({ annotations }: Metadata): string | undefined {
  return annotations?.["meta.helm.sh/release-name"];
}

/** On a copy, these would have Karmada take it for claimed, or a GitOps tool prune it. */
export function withoutTracking(labels: Labels = {}): Labels {
  const tracks = (key: string): boolean =>
    FLUX.test(key) ||
    ARGO.test(key) ||
    /(^|\.)karmada\.io\//.test(key) ||
    key === INSTANCE ||
    key === "app.kubernetes.io/managed-by";
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !tracks(key)));
}
