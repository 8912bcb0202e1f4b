import { dirname, resolve } from "node:path";
import { CORE_SCHEMA, mergeTag } from "js-yaml";
import { z } from "zod";
import { didYouMean } from "../common/values.js";
import { readYaml } from "../common/yaml.js";
import { stemOf } from "../karmada/names.js";
import { ADAPTERS } from "../karmada/workloads/index.js";
import { isClusterScoped, kindName } from "../kube/kinds.js";
import type { CustomKind } from "../planner/model/custom-kind.js";
import type { Workload } from "../planner/model/rollout.js";
import { readBeforeJob } from "./before.js";
import { placeOf, withDefaults } from "./defaults.js";
import { followsProblem } from "./follows.js";
import { readJob } from "./job.js";
import { type App, configFile, wholeApp } from "./schema.js";

/** A mistake in the configuration or the environment. Its message is all that a person needs. */
export class ConfigError extends Error {}

export type Apps = ReadonlyMap<string, App>;

const TYPES: Record<string, string> = {
  array: "a list, such as [a, b]",
  object: "keys with values",
  record: "keys with values",
  boolean: "true or false",
  string: "text; put it in quotes if it looks like a number",
  number: "a number, without quotes",
  int: "a whole number",
};

export const DEFAULT_PATH = "rollout.yaml";

/** `onRead` hears of each Job file before it is read, so that a bad one is known too. */
export function loadApps(path = DEFAULT_PATH, onRead?: (file: string) => void): Apps {
  const jobIn = <T>(file: string, place: string, read: (path: string) => T): T => {
    const absolute = resolve(dirname(path), file);
    onRead?.(absolute);
    try {
      return read(absolute);
    } catch (error) {
      throw new ConfigError(`${path}: ${place}: ${file}: ${(error as Error).message.split("\n")[0]}`);
    }
  };

  const apps = new Map<string, App>();
  const owners = new Map<string, string>();
  const { kinds, parsed } = parseFile(path);
  const known = [
    ...ADAPTERS.map(({ kind }) => ({ kind: kindName(kind) })),
    ...kinds.map((custom) => ({ kind: custom.kind, custom })),
  ];
  for (const app of parsed) {
    const { name, context, namespace } = app;
    const workloads = (app.workloads ?? [app.workload ?? `deployment/${name}`]).map((written): Workload => {
      const [prefix, workloadName = ""] = written.toLowerCase().split("/");
      const found = known.find(({ kind }) => kind.toLowerCase() === prefix);
      if (found) return { context, namespace, ...found, name: workloadName };
      const names = known.map(({ kind }) => kind.toLowerCase()).join(", ");
      throw new ConfigError(
        `${path}: apps.${name}.${app.workloads ? "workloads" : "workload"}: expected KIND/NAME, where KIND is one of ${names}. Describe ${prefix} in \`kinds\` if it is a custom resource`,
      );
    });
    // The bot's objects are named after the workload alone, whatever its kind.
    for (const workload of workloads) {
      if (workloads.some((other) => other !== workload && stemOf(other.name) === stemOf(workload.name)))
        workload.sharesPrefix = true;
      for (const scope of isClusterScoped(workload.kind) ? [namespace, ""] : [namespace]) {
        const id = JSON.stringify([context, scope, workload.name]);
        const owner = owners.get(id);
        if (owner === name) throw new ConfigError(`${path}: apps.${name}.workloads: two are named ${workload.name}`);
        if (owner)
          throw new ConfigError(
            `${path}: apps.${name}: it names the same workload as apps.${owner}, or one of the same name`,
          );
        owners.set(id, name);
      }
    }
    const checks = app.checks.map((check) =>
      check.provider === "job" ? { ...check, manifest: jobIn(check.job, placeOf(app, "checks"), readJob) } : check,
    );
    const before = app.before.map((each) => ({
      ...each,
      manifest: jobIn(each.job, placeOf(app, "before"), readBeforeJob),
    }));
    const manifest = app.manifest && resolve(dirname(path), app.manifest);
    apps.set(name, { ...app, workload: workloads[0]!, workloads, checks, before, manifest });
  }
  for (const app of apps.values()) {
    const problem = followsProblem(apps, app.name);
    if (problem) throw new ConfigError(`${path}: ${placeOf(app, "follows")}: ${problem}`);
  }
  return apps;
}

/** Each value is checked where it is written. Then each app is, with its defaults, for what is missing or does not fit. */
function parseFile(path: string): {
  kinds: CustomKind[];
  parsed: (z.output<typeof wholeApp> & Pick<App, "name" | "inherited">)[];
} {
  const fail = (causes: string[]): never => {
    throw new ConfigError(causes.map((cause) => `${path}: ${cause}`).join("\n"));
  };
  const document = readDocument(path);
  const { data: file, error } = configFile.safeParse(document, { reportInput: true });
  if (error) return fail(error.issues.map((issue) => describeIssue(issue)));

  const { defaults = {}, apps } = document as { defaults?: object; apps: Record<string, object> };
  const causes: string[] = [];
  const parsed = Object.entries(apps).flatMap(([name, own]) => {
    const origin = { name, inherited: Object.keys(defaults).filter((key) => !(key in own)) };
    const { data, error } = wholeApp.safeParse(withDefaults(defaults, own), { reportInput: true });
    causes.push(...(error?.issues ?? []).map((issue) => describeIssue(issue, (at) => placeOf(origin, at))));
    return data ? [{ ...data, ...origin }] : [];
  });
  return causes.length > 0 ? fail(causes) : { kinds: file.kinds, parsed };
}

function readDocument(path: string): unknown {
  let documents: unknown[];
  try {
    documents = readYaml(path, CORE_SCHEMA.withTags(mergeTag));
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new ConfigError(
      `${path}: ${isMissing ? "no such file. Create it, or name another in ROLLOUT_CONFIG" : (error as Error).message}`,
    );
  }
  if (documents.length > 1) throw new ConfigError(`${path}: expected one YAML document, found ${documents.length}`);
  return documents[0] ?? {};
}

export function describeIssue(issue: z.core.$ZodIssue, place = (path: string) => path || "the file"): string {
  const at = (path: PropertyKey[]): string => place(z.core.toDotPath(path).replace(/\["([^"]+)"\]/g, ".$1"));
  if (issue.code === "unrecognized_keys") {
    const known = [...JSON.stringify(z.toJSONSchema(configFile, { io: "input" })).matchAll(/"(\w+)":\{/g)].map(
      ([, key = ""]) => key,
    );
    return issue.keys
      .map(
        (key) =>
          `${at([...issue.path, key])}: unknown key.${didYouMean(
            key,
            known.filter((other) => other !== key),
          )}`,
      )
      .join(" ");
  }
  if (issue.code === "invalid_type" && issue.input === undefined) return `${at(issue.path)}: missing`;
  if (issue.code === "invalid_type" && issue.message.startsWith("Invalid input")) {
    const isApp = issue.path.length === 2 && issue.path[0] === "apps";
    const empty = isApp ? "empty. For an app with no key of its own, write {}" : "empty";
    const cause = issue.input === null ? empty : `expected ${TYPES[issue.expected] ?? issue.expected}`;
    return `${at(issue.path)}: ${cause}`;
  }
  return `${at(issue.path)}: ${issue.code === "invalid_key" ? issue.issues[0]?.message : issue.message}`;
}
