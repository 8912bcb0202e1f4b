import { z } from "zod";
import { ConfigError, describeIssue } from "./load.js";

export type Environment = Record<string, string | undefined>;

const redisUrl = z.url({ protocol: /^rediss?$/, error: "expected redis://… or rediss://…" });

const storage = z.object({
  REDIS_URL: redisUrl.default("redis://127.0.0.1:6379"),
  REDIS_SENTINELS: z
    .string()
    .regex(/^[^\s,]+:\d+(,\s*[^\s,]+:\d+)*$/, "expected HOST:PORT,HOST:PORT")
    .optional(),
  REDIS_SENTINEL_PASSWORD: z.string().optional(),
  REDIS_CA_FILE: z.string().optional(),
});

const settings = storage.extend({
  SLACK_BOT_TOKEN: z.string().startsWith("xoxb-", "expected the bot token, which starts with xoxb-"),
  SLACK_APP_TOKEN: z.string().startsWith("xapp-", "expected an app-level token, which starts with xapp-").optional(),
  SLACK_SIGNING_SECRET: z.string().optional(),
  SLACK_API_URL: z
    .url({ protocol: /^https?$/ })
    .transform((url) => url.replace(/\/?$/, "/"))
    .optional(),
  KUBECONFIG: z.string().optional(),
  ROLLOUT_CONFIG: z.string().optional(),
  HOST: z.string().optional(),
  PORT: z.coerce.number().int().min(0).max(65_535).default(3000),
  LOG_LEVEL: z.enum(["debug", "info", "warn", "error", "silent"]).default("info"),
});

export type Settings = z.output<typeof settings>;
export type StorageSettings = z.output<typeof storage>;

function parse<T>(schema: z.ZodType<T>, environment: Environment): T {
  // Secrets from files end in a newline, and templates leave unused variables empty.
  const given = Object.entries(environment).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : []));
  const parsed = schema.safeParse(Object.fromEntries(given), { reportInput: true });
  if (!parsed.success)
    throw new ConfigError(parsed.error.issues.map((issue) => `environment: ${describeIssue(issue)}`).join("\n"));
  return parsed.data;
}

export function readSettings(environment: Environment): Settings {
  return parse(settings, environment);
}

export function readStorageSettings(environment: Environment): StorageSettings {
  return parse(storage, environment);
}
