import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { ApiError, errorAnswer } from "./protocol.js";

const CALL_TIMEOUT_MS = 30_000;
const RETRY_MS = 1000;

const settings = z.object({
  ROLLOUT_URL: z.url({ protocol: /^https?$/, error: "set ROLLOUT_URL to the bot's http or https address" }),
  ROLLOUT_TOKEN: z
    .string("set ROLLOUT_TOKEN to one of the bot's API tokens")
    .trim()
    .regex(/^[!-~]+$/, "set ROLLOUT_TOKEN to one of the bot's API tokens"),
});

/** The bot did not answer, or could not, until the deadline. */
export class Unavailable extends Error {}

/** Tries until `deadline`, so that a restart of the bot does not fail a pipeline. With a body, it is a POST. */
export async function callBot<T>(path: string, answer: z.ZodType<T>, deadline: number, body?: object): Promise<T> {
  const parsed = settings.safeParse(process.env);
  if (!parsed.success) throw new Error(parsed.error.issues.map(({ message }) => message).join("; "));
  const { ROLLOUT_URL: url, ROLLOUT_TOKEN: token } = parsed.data;
  const { host, username, password } = new URL(url);
  if (username || password) throw new Error("leave the credentials out of ROLLOUT_URL");

  for (let told: string | undefined; ; await sleep(RETRY_MS)) {
    let cause: string;
    try {
      const response = await fetch(url.replace(/\/+$/, "") + path, {
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        ...(body && { method: "POST", body: JSON.stringify(body) }),
        redirect: "manual",
        signal: AbortSignal.timeout(Math.min(CALL_TIMEOUT_MS, Math.max(RETRY_MS, deadline - Date.now()))),
      });
      return await read(response, answer, host);
    } catch (error) {
      if (error instanceof ApiError && error.status < 500 && error.status !== 429) throw error;
      cause = ((error as Error).cause as Error | undefined)?.message || (error as Error).message;
    }
    if (Date.now() >= deadline) throw new Unavailable(`gave up on ${host}: ${cause}`);
    if (cause !== told) console.error(`Trying again: ${(told = cause)}`);
  }
}

async function read<T>(response: Response, answer: z.ZodType<T>, host: string): Promise<T> {
  const { ok, status, headers } = response;
  const json: unknown = headers.get("content-type")?.includes("json") ? await response.json() : await response.text();
  const result = ok ? answer.safeParse(json).data : undefined;
  if (result) return result;
  const refusal = errorAnswer.safeParse(json).data;
  const hint = status < 500 ? ". Check ROLLOUT_URL; the API is off until the bot has a ROLLOUT_API_TOKEN_NAME" : "";
  throw new ApiError(status, refusal?.code ?? "", refusal?.error ?? `${host} answered ${status}${hint}`);
}
