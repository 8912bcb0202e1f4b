// Each token is two variables: ROLLOUT_API_TOKEN_NAME, and ROLLOUT_API_APPS_NAME with the apps that it is for.
import { hash, timingSafeEqual } from "node:crypto";
import type { Environment } from "../config/environment.js";
import { type Apps, ConfigError } from "../config/load.js";
import { didYouMean } from "../common/values.js";

const SHORTEST_TOKEN = 32;
const VARIABLE = /^ROLLOUT_API_(?:TOKEN|APPS)(?:_(\w+))?$/;

export interface Token {
  /** Who it is in the channel and the audit log. */
  holder: string;
  apps: string[];
  /** Of one length whatever the token's, as a comparison in constant time needs. */
  digest: Buffer;
}

function refuse(variable: string, cause: string): never {
  throw new ConfigError(`environment: ${variable}: ${cause}`);
}

export function readTokens(environment: Environment, known: Apps): Token[] {
  const names = Object.entries(environment).flatMap(([variable, value]) => {
    const match = value?.trim() ? VARIABLE.exec(variable) : null;
    return match ? (match[1] ?? refuse(variable, `name its holder, as in ${variable}_CI`)) : [];
  });
  const tokens: Token[] = [];
  for (const name of new Set(names)) {
    const [tokenVariable, appsVariable] = [`ROLLOUT_API_TOKEN_${name}`, `ROLLOUT_API_APPS_${name}`];
    const secret = environment[tokenVariable]?.trim() ?? "";
    if (secret.length < SHORTEST_TOKEN || /[^!-~]/.test(secret))
      refuse(tokenVariable, `expected at least ${SHORTEST_TOKEN} characters, as from \`openssl rand -hex 32\``);
    const apps = environment[appsVariable]?.split(/[\s,]+/).filter(Boolean) ?? [];
    if (apps.length === 0) refuse(appsVariable, "name the apps that this token is for, separated by commas");
    // The name is not repeated, because with the two variables mixed up it would be the token.
    const unknown = apps.find((app) => !known.has(app));
    if (unknown)
      refuse(appsVariable, `it names an app that is not configured.${didYouMean(unknown, [...known.keys()])}`);
    if (tokenFor(tokens, secret)) refuse(tokenVariable, "another token has the same value");
    tokens.push({ holder: `CI (${name.toLowerCase()})`, apps, digest: hash("sha256", secret, "buffer") });
  }
  return tokens;
}

export function tokenFor(tokens: Token[], secret: string): Token | undefined {
  const digest = hash("sha256", secret, "buffer");
  return tokens.find((token) => timingSafeEqual(token.digest, digest));
}
