// How a check asks a server, and with which credentials.
import type { RequestCheck } from "../config/checks.js";
import { fillText } from "./placeholders.js";
import type { CheckContext } from "./provider.js";

const TIMEOUT_MS = 5000;

function basicCredentials(username = "", password = ""): string {
  return Buffer.from(`${username}:${password}`).toString("base64");
}

export function fetchFor(
  { tokenEnv, basicAuth, headers: plain, headersEnv }: RequestCheck,
  context: CheckContext,
  url: string,
  init: RequestInit,
): Promise<Response> {
  const read = (variable: string): string => {
    const value = context.environment[variable]?.trim();
    if (!value) throw new Error(`the variable ${variable} is not set`);
    return value;
  };
  // Headers refuses a value with a line break, so none can add another header.
  const headers = new Headers(init.headers);
  for (const [name, text] of Object.entries(plain)) headers.set(name, fillText(text, context));
  for (const [name, variable] of Object.entries(headersEnv)) headers.set(name, read(variable));
  if (tokenEnv) headers.set("authorization", `Bearer ${read(tokenEnv)}`);
  if (basicAuth)
    headers.set("authorization", `Basic ${basicCredentials(read(basicAuth.usernameEnv), read(basicAuth.passwordEnv))}`);
  // A login page that answers 200 is no sign of health, and credentials must not follow a redirect.
  return fetch(url, { ...init, headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
}

/** What a request carries that no message may repeat, in the shape that a redactor reads. */
export function secretsOf(
  { tokenEnv, basicAuth, headers, headersEnv }: RequestCheck,
  { environment }: CheckContext,
): object {
  const read = (variable = ""): string | undefined => environment[variable]?.trim();
  const login = basicAuth ? [read(basicAuth.usernameEnv), read(basicAuth.passwordEnv)] : [];
  const values = [read(tokenEnv), ...Object.values(headersEnv).map(read), ...login, basicCredentials(...login)];
  // A server may quote a header's value without its scheme.
  return [headers, values.flatMap((value = "") => [value, value.replace(/^\w+ /, "")]).map((secret) => ({ secret }))];
}

export function causeOf(error: Error): string {
  if (error.name === "TimeoutError") return `no answer within ${TIMEOUT_MS / 1000}s`;
  // Errors from fetch can quote the request, token and all.
  const code = (error.cause as NodeJS.ErrnoException | undefined)?.code ?? "request failed";
  return error instanceof TypeError ? `no answer (${code})` : error.message;
}
