// The Jobs that run before a release's first pod.
import { z } from "zod";
import type { PodTemplate } from "../planner/model/pod-template.js";
import { type JobManifest, parsedBy, readJob } from "./job.js";

export const beforeJob = z.strictObject({
  name: z.string().regex(/^[\w .-]{1,40}$/, "expected up to 40 letters, digits, spaces, dots or dashes"),
  job: z.string().min(1),
  clusters: z.enum(["one", "each"]).default("one"),
});

const containers = z.array(z.looseObject({ name: z.string(), image: z.string() }));
const manifest = z.looseObject({
  kind: z.literal("Job", "expected a Job of batch/v1"),
  spec: z.looseObject({
    // Kubernetes would try six more times. Only a limit that is written asks for that.
    backoffLimit: z.int().min(0).default(0),
    activeDeadlineSeconds: z.int().positive().optional(),
    template: z.looseObject({
      spec: z
        .looseObject({ containers, initContainers: containers.optional() })
        // The kubelet would restart a container before the Job's controller has counted its failure.
        .transform((spec) => ({ ...spec, restartPolicy: "Never" })),
    }),
  }),
});

export type BeforeManifest = JobManifest & { spec: { template: PodTemplate; activeDeadlineSeconds?: number } };

/** Throws with the cause. */
export function readBeforeJob(path: string): BeforeManifest {
  return parsedBy(manifest, readJob(path));
}
