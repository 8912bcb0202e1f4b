// The API for CI. It can stage and read; starting and approving take a person in Slack.
import type { IncomingMessage } from "node:http";
import { z } from "zod";
import { recordFor } from "../commands/record.js";
import { redactText } from "../common/redact.js";
import { Refusal } from "../common/refusal.js";
import { didYouMean } from "../common/values.js";
import { YAML_LIMITS } from "../common/yaml.js";
import type { App } from "../config/schema.js";
import type { Services } from "../services.js";
import { take } from "../store/buckets.js";
import { queryOf, type Routes, sendJson } from "./http.js";
import { ApiError, STAGE_PATH, stageRequest, STATUS_PATH, statusRequest } from "./protocol.js";
import { stage } from "./stage.js";
import { statusOf } from "./status.js";
import { type Token, tokenFor } from "./tokens.js";

/** Room for the largest manifest with JSON's escapes. */
const LARGEST_BODY = 2 * YAML_LIMITS.bytes;
const STAGINGS_A_MINUTE = 30;

export function apiRoutes(services: Services, tokens: Token[]): Routes {
  if (tokens.length === 0) return {};
  const route =
    (answer: (request: IncomingMessage, token: Token) => Promise<unknown>): Routes[string] =>
    async (request, response) => {
      try {
        const token = tokenFor(tokens, /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "");
        if (!token) throw new ApiError(401, "unauthorized", "The bot does not know this token.");
        sendJson(response, 200, await answer(request, token));
      } catch (error) {
        const { status, code, message } = apiErrorOf(services, error as Error);
        sendJson(response, status, { code, error: redactText(message) });
      }
    };
  return {
    [`POST ${STAGE_PATH}`]: route((request, token) => answerStage(services, request, token)),
    [`GET ${STATUS_PATH}`]: route((request, token) => {
      const { app, id } = checked(statusRequest, Object.fromEntries(queryOf(request)));
      return statusOf(services, appFor(services, token, app), id);
    }),
  };
}

async function answerStage(services: Services, request: IncomingMessage, token: Token): Promise<unknown> {
  const { redis } = services;
  const body = checked(stageRequest, await readJson(request));
  const app = appFor(services, token, body.app);
  if (
    (await take(redis, { name: `stage:${app.name}`, size: STAGINGS_A_MINUTE, refill: 60_000 / STAGINGS_A_MINUTE })) > 0
  )
    throw new ApiError(429, "limit", `That is over ${STAGINGS_A_MINUTE} releases of ${app.name} a minute.`);
  try {
    return await stage(services, app, token.holder, body);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // The message may quote the request, so only its sender gets it.
    const text = `staged a release — refused (${error.code})`;
    await recordFor(services, app, { kind: "refusal", text, by: token.holder });
    throw error;
  }
}

/** Another's app and one that does not exist get the same answer. */
function appFor({ apps }: Services, token: Token, name: string): App {
  const app = token.apps.includes(name) ? apps.get(name) : undefined;
  if (!app) throw new ApiError(403, "forbidden", `This token is not for \`${name}\`.${didYouMean(name, token.apps)}`);
  return app;
}

function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new ApiError(400, "syntax", z.prettifyError(parsed.error).slice(0, 500));
  return parsed.data;
}

async function readJson(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  // What is over the limit is read and dropped: a client that is cut off while it sends would not see the answer.
  for await (const chunk of request as AsyncIterable<Buffer>)
    if ((size += chunk.length) <= LARGEST_BODY) chunks.push(chunk);
  if (size > LARGEST_BODY) throw new ApiError(413, "limit", `The body is larger than ${LARGEST_BODY} bytes.`);
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new ApiError(400, "syntax", "The body is not JSON.");
  }
}

function apiErrorOf({ log }: Services, error: Error): ApiError {
  if (error instanceof ApiError) return error;
  if (error instanceof Refusal)
    return new ApiError(error.code === "unavailable" ? 503 : 422, error.code, error.message);
  const cause = redactText(error.message).slice(0, 300);
  log.warn({ cause }, "API request failed");
  return new ApiError(503, "unavailable", `The bot could not do that just now: ${cause}`);
}
