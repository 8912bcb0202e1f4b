import { z } from "zod";
import { readYaml } from "../common/yaml.js";
import { isOfKind } from "../kube/kinds.js";
import type { Metadata } from "../kube/types.js";

const strings = z.record(z.string(), z.string()).optional();
// Only the spec goes to Karmada as it is written, so a key that has slipped out of it must not be dropped here.
const manifest = z.strictObject({
  apiVersion: z.string(),
  kind: z.enum(["Job", "BroadcastJob"]),
  metadata: z.object({ labels: strings, annotations: strings }).optional(),
  status: z.unknown().optional(),
  spec: z.looseObject({
    backoffLimit: z.int().min(0).nullish(),
    activeDeadlineSeconds: z.int().positive().nullish(),
    template: z.looseObject({ spec: z.looseObject({ containers: z.array(z.unknown()).min(1) }) }),
    ttlSecondsAfterFinished: z.unknown().optional(),
    completionPolicy: z
      .looseObject({
        type: z.literal("Always", "it would never complete").optional(),
        ttlSecondsAfterFinished: z.unknown().optional(),
      })
      .optional(),
  }),
});

export function parsedBy<T>(schema: z.ZodType<T>, document: unknown): T {
  const { data, error } = schema.safeParse(document);
  if (error)
    throw new Error(
      error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || "the Job"}: ${message}`).join("; "),
    );
  return data;
}

/** Throws with the cause. The name and the namespace are the bot's to give. */
export function readJob(path: string): JobManifest {
  const documents = readYaml(path);
  if (documents.length !== 1) throw new Error(`expected one Job or BroadcastJob, found ${documents.length} documents`);
  const job = parsedBy(manifest, documents[0]);
  if (!isOfKind(job, job.kind))
    throw new Error("expected a Job of batch/v1, or a BroadcastJob of apps.kruise.io/v1alpha1");
  // Karmada puts back a Job that its member has deleted, and it would run again.
  delete job.spec.ttlSecondsAfterFinished;
  delete job.spec.completionPolicy?.ttlSecondsAfterFinished;
  return job;
}

export interface JobManifest {
  kind: "Job" | "BroadcastJob";
  metadata?: Pick<Metadata, "labels" | "annotations">;
  spec: object;
}
