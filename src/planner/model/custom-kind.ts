/**
 * A custom resource as the configuration describes it. Its workloads carry this, and so do their records, so that
 * undoing a rollout needs no file. Paths are dotted.
 */
export interface CustomKind {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Paths from the object's root. */
  template: string;
  replicas: string;
  /** Paths in its status. */
  status: Record<"replicas" | "updated" | "available" | "observedGeneration", string>;
}
