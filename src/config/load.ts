import { dirname, resolve } from "node:path";
import { CORE_SCHEMA, mergeTag } from "js-yaml";
import { z } from "zod";
import { didYouMean } from "../common/values.js";
import { readYaml } from "../common/yaml.js";
import { ADAPTERS } from "../karmada/workloads/index.js";
import { isClusterScoped } from "../kube/kinds.js";
import type { Workload } from "../planner/model/rollout.js";
import { readJob } from "./job.js";
import { type App, configFile } from "./schema.js";

/** A mistake in the configuration or the environment. Its message is all that a person needs. */
export class ConfigError extends Error {}

export type Apps = ReadonlyMap<string, App>;

const TYPES: Record<string, string> = {
  array: "a list, such as [a, b]",
  object: "keys with values",
  record: "keys with values",
  boolean: "true or false",
  string: "text; put it in quotes if it looks like a number",
  number: "a number",
  int: "a whole number",
};

export function loadApps(path = "rollout.yaml"): Apps {
  const parsed = configFile.safeParse(readDocument(path), { reportInput: true });
  if (!parsed.success)
    throw new ConfigError(parsed.error.issues.map((issue) => `${path}: ${describeIssue(issue)}`).join("\n"));

  const apps = new Map<string, App>();
  const owners = new Map<string, string>();
  for (const [name, app] of Object.entries(parsed.data.apps)) {
    const { context, namespace } = app;
    const workloads = (app.workloads ?? [app.workload ?? `deployment/${name}`]).map((written): Workload => {
      const [prefix, workloadName = ""] = written.toLowerCase().split("/");
      const kind = ADAPTERS.find((adapter) => adapter.kind.toLowerCase() === prefix)?.kind ?? "Deployment";
      return { context, namespace, kind, name: workloadName };
    });
    // The bot's objects are named after the workload alone, whatever its kind.
    for (const workload of workloads) {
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
    const checks = app.checks.map((check) => {
      try {
        return check.job ? { ...check, manifest: readJob(resolve(dirname(path), check.job)) } : check;
      } catch (error) {
        throw new ConfigError(`${path}: apps.${name}.checks: ${check.job}: ${(error as Error).message.split("\n")[0]}`);
      }
    });
    const manifest = app.manifest && resolve(dirname(path), app.manifest);
    apps.set(name, { ...app, name, workload: workloads[0]!, workloads, checks, manifest });
  }
  return apps;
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

export function describeIssue(issue: z.core.$ZodIssue): string {
  const at = (path: PropertyKey[]): string => z.core.toDotPath(path).replace(/\["([^"]+)"\]/g, ".$1") || "the file";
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
    const cause = issue.input === null ? "empty" : `expected ${TYPES[issue.expected] ?? issue.expected}`;
    return `${at(issue.path)}: ${cause}`;
  }
  return `${at(issue.path)}: ${issue.code === "invalid_key" ? issue.issues[0]?.message : issue.message}`;
}
