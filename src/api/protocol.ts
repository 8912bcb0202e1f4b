// What the bot and `rollout-bot stage` or `status` say to each other.
import { z } from "zod";

export const STAGE_PATH = "/api/v1/stage";
export const STATUS_PATH = "/api/v1/status";

const app = z.string().max(63);
const short = z.string().max(2000);

export const stageRequest = z.strictObject({
  app,
  /** Chosen by the caller, so that a request that is sent again counts once. */
  id: z
    .string()
    .regex(/^[\w-]{1,40}$/, "expected up to 40 letters, digits or dashes")
    .optional(),
  tag: short.optional(),
  image: short.optional(),
  container: short.optional(),
  env: z.array(short).max(50).optional(),
  manifest: z.string().optional(),
});
export type StageRequest = z.output<typeof stageRequest>;

export const stageAnswer = z.object({ id: z.string(), text: z.string() });
export type StageAnswer = z.output<typeof stageAnswer>;

export const statusRequest = z.strictObject({ app, id: z.string().max(50).optional() });

export const statusAnswer = z.object({
  app: z.string(),
  state: z.enum(["idle", "staged", "open", "finalized", "aborted", "superseded", "degraded"]),
  /** Asking again with this id stays with the same release, whatever is staged or started meanwhile. */
  id: z.string().optional(),
  rollout: z.string().optional(),
  text: z.string(),
  /** `stage` is what was asked for. `pods` are those seen: of the release, ready or not, and all others. */
  clusters: z.array(
    z.object({
      name: z.string(),
      stage: z.string(),
      condition: z.string(),
      /** Behind a route: the percentage of requests that the release is seen to get. */
      weight: z.int().optional(),
      pods: z.object({ ready: z.int(), unready: z.int(), other: z.int() }).optional(),
    }),
  ),
});
export type Status = z.output<typeof statusAnswer>;

export const errorAnswer = z.object({ code: z.string(), error: z.string() });

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}
