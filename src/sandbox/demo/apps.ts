import { dirname, resolve } from "node:path";
import { CORE_SCHEMA, mergeTag } from "js-yaml";
import { z } from "zod";
import type { KarmadaClient } from "../../karmada/client.js";
import { discoverApps } from "../../karmada/discover.js";
import { readYaml } from "../../yaml.js";
import { CHANNEL, DEPLOYERS } from "./cast.js";

// Only the keys that the demo needs. The bot checks the rest when it starts.
const configSchema = z.looseObject({
  apps: z.record(
    z.string(),
    z.looseObject({
      manifest: z.string().optional(),
      checks: z.array(z.looseObject({ job: z.string().optional() })).optional(),
    }),
  ),
});
export type DemoConfig = z.infer<typeof configSchema>;

export function readConfig(path: string): DemoConfig {
  try {
    const config = configSchema.parse(readYaml(path, CORE_SCHEMA.withTags(mergeTag))[0]);
    // The bot will read a copy in another folder.
    for (const app of Object.values(config.apps)) {
      if (app.manifest) app.manifest = resolve(dirname(path), app.manifest);
      for (const check of app.checks ?? []) if (check.job) check.job = resolve(dirname(path), check.job);
    }
    return config;
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message;
    throw new Error(`${path}: ${cause}`, { cause: error });
  }
}

export async function discoverConfig(client: KarmadaClient): Promise<DemoConfig> {
  const apps = Object.entries(await discoverApps(client)).map(([name, app]) => [name, { ...app }] as const);
  if (apps.length === 0)
    throw new Error("This Karmada propagates no workload. Apply one with a PropagationPolicy, or pass --config.");
  return { apps: Object.fromEntries(apps) };
}

/** Hands every app to the stand-in's channel and people, since those of a real workspace do not exist here. */
export function forStandIn(config: DemoConfig): DemoConfig {
  const deployers = DEPLOYERS.map(({ id }) => id);
  const apps = Object.entries(config.apps).map(([name, { approvers: _approvers, ...app }]) => {
    const emergency = app.emergency ? { emergency: deployers } : {};
    return [name, { ...app, ...emergency, channel: CHANNEL.id, deployers }] as const;
  });
  return { ...config, apps: Object.fromEntries(apps) };
}
