import { dirname, resolve } from "node:path";
import { CORE_SCHEMA, mergeTag } from "js-yaml";
import { z } from "zod";
import { readYaml } from "../../common/yaml.js";
import { withDefaults } from "../../config/defaults.js";
import { MOST_WORKLOADS } from "../../config/schema.js";
import { discoverApps } from "../../karmada/observe/discover.js";
import type { KarmadaClient } from "../../kube/client.js";
import { CHANNEL, people, type Person, VIEWER } from "./cast.js";

// Only the keys that the demo needs. The bot checks the rest when it starts.
const appKeys = z.looseObject({
  deployers: z.array(z.string()).optional(),
  approvers: z.array(z.string()).optional(),
  approvals: z.int().min(1).max(10).optional(),
  manifest: z.string().optional(),
  checks: z.array(z.looseObject({ job: z.string().optional() })).optional(),
  before: z.array(z.looseObject({ job: z.string().optional() })).optional(),
});
const configSchema = z.looseObject({ defaults: appKeys.optional(), apps: z.record(z.string(), appKeys) });
export type DemoConfig = z.infer<typeof configSchema>;

export function readConfig(path: string): DemoConfig {
  try {
    const config = configSchema.parse(readYaml(path, CORE_SCHEMA.withTags(mergeTag))[0]);
    // The bot will read a copy in another folder.
    for (const app of [config.defaults ?? {}, ...Object.values(config.apps)]) {
      if (app.manifest) app.manifest = resolve(dirname(path), app.manifest);
      for (const each of [...(app.checks ?? []), ...(app.before ?? [])])
        if (each.job) each.job = resolve(dirname(path), each.job);
    }
    return config;
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message;
    throw new Error(`${path}: ${cause}`, { cause: error });
  }
}

export async function discoverConfig(client: KarmadaClient): Promise<DemoConfig> {
  const found = await discoverApps(client, MOST_WORKLOADS);
  for (const line of found.leftOut) console.log(line);
  const apps = Object.entries(found.apps).map(([name, app]) => [name, { ...app }] as const);
  if (apps.length === 0)
    throw new Error("This Karmada propagates no workload. Apply one with a PropagationPolicy, or pass --config.");
  return { apps: Object.fromEntries(apps) };
}

/** The people of a real workspace do not exist here, so each role gets enough of the stand-in's own. */
export function forStandIn(config: DemoConfig): { config: DemoConfig; users: Person[] } {
  const users = new Map<string, Person>();
  const cast = (...wanted: Parameters<typeof people>): string[] =>
    people(...wanted).map((person) => (users.set(person.id, person), person.id));
  const apps = Object.entries(config.apps).map(([name, own]) => {
    const app = withDefaults(config.defaults, own);
    const { approvers: listed, approvals = 1 } = app;
    // The author of a release may not count, so one more than it takes.
    const deployers = cast("deployer", listed ? 2 : approvals + 1);
    const alsoDeploy = listed?.some((id) => app.deployers?.includes(id)) ? deployers : [];
    const roles = {
      deployers,
      ...(listed && { approvers: [...cast("approver", approvals), ...alsoDeploy] }),
      ...(Array.isArray(app.emergency) && app.emergency.length > 0 && { emergency: deployers.slice(0, 1) }),
    };
    return [name, { ...own, ...roles, channel: CHANNEL.id }] as const;
  });
  // Every app now has its own, and those of a file that `init` wrote may be placeholders.
  const { channel: _, deployers: __, ...defaults } = config.defaults ?? {};
  return { config: { ...config, defaults, apps: Object.fromEntries(apps) }, users: [...users.values(), VIEWER] };
}
