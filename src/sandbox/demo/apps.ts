import { dirname, resolve } from "node:path";
import { CORE_SCHEMA, mergeTag } from "js-yaml";
import { z } from "zod";
import type { KarmadaClient } from "../../karmada/client.js";
import { COPY_LABEL, pathOf } from "../../karmada/names.js";
import type { Deployment } from "../../karmada/objects.js";
import { readYaml } from "../../yaml.js";
import { CHANNEL, DEPLOYERS } from "./cast.js";

// Only the keys that the demo needs. The bot checks the rest when it starts.
const configSchema = z.looseObject({
  apps: z.record(z.string(), z.looseObject({ manifest: z.string().optional() })),
});
export type DemoConfig = z.infer<typeof configSchema>;

export function readConfig(path: string): DemoConfig {
  try {
    const config = configSchema.parse(readYaml(path, CORE_SCHEMA.withTags(mergeTag))[0]);
    // The bot will read a copy in another folder.
    for (const app of Object.values(config.apps)) if (app.manifest) app.manifest = resolve(dirname(path), app.manifest);
    return config;
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message;
    throw new Error(`${path}: ${cause}`, { cause: error });
  }
}

interface Binding {
  spec: { resource: { kind: string; name: string; namespace: string } };
}

/** One app for each Deployment that Karmada propagates. */
export async function discoverApps(client: KarmadaClient): Promise<DemoConfig> {
  const [bindings, deployments] = await Promise.all([
    client.request<{ items: Binding[] }>({ path: pathOf("ResourceBinding") }),
    client.request<{ items: Deployment[] }>({ path: pathOf("Deployment") }),
  ]);
  const bound = new Set(bindings.items.map(({ spec: { resource: r } }) => `${r.kind}/${r.namespace}/${r.name}`));
  const found = deployments.items
    .filter(({ spec }) => !spec.template.metadata?.labels?.[COPY_LABEL])
    .map(({ metadata }) => metadata)
    .filter(({ namespace, name }) => bound.has(`Deployment/${namespace}/${name}`));
  if (found.length === 0) {
    throw new Error("This Karmada propagates no Deployment. Apply one with a PropagationPolicy, or pass --config.");
  }
  const apps = found.map(({ namespace, name }) => {
    const shared = found.some((other) => other.name === name && other.namespace !== namespace);
    return [shared ? `${name}-${namespace}` : name, { namespace, workload: `deployment/${name}` }] as const;
  });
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
