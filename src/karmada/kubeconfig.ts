import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { z } from "zod";
import { readYaml } from "../yaml.js";

const rawUsers = z.object({
  users: z
    .array(z.object({ name: z.string(), user: z.object({ tokenFile: z.string().optional() }).nullish() }))
    .nullish(),
});

export interface Credentials {
  config: KubeConfig;
  server: string;
  /** client-node ignores this key, so it is read here. */
  tokenFile?: string;
}

/** `paths` is a list, as in KUBECONFIG: the first file that defines a name wins. */
export function loadKubeconfig(paths: string | undefined, context?: string): Credentials {
  const listed = (paths ?? join(homedir(), ".kube", "config")).split(delimiter).filter(Boolean);
  const files = listed.filter((path) => existsSync(path)).map((path) => ({ path, config: loadFile(path) }));
  if (files.length === 0) throw new Error(`KUBECONFIG: no file at ${listed.join(" or ")}`);

  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: files.flatMap((file) => file.config.clusters),
    users: files.flatMap((file) => file.config.users),
    contexts: files.flatMap((file) => file.config.contexts),
    currentContext: context ?? files.map((file) => file.config.currentContext).find(Boolean) ?? "",
  });
  const server = config.getCurrentCluster()?.server;
  if (!server) {
    const known = config.contexts.map(({ name }) => name).join(", ");
    throw new Error(`${listed.join(", ")} has no context "${config.currentContext}" with a cluster; it has: ${known}`);
  }

  const userName = config.getCurrentUser()?.name;
  const home = files.find((file) => file.config.getUser(userName ?? ""))?.path;
  const tokenFile = home && rawUsers.parse(readYaml(home)[0]).users?.find((u) => u.name === userName)?.user?.tokenFile;
  return { config, server: server.replace(/\/$/, ""), tokenFile: tokenFile && resolve(dirname(home), tokenFile) };
}

function loadFile(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(path);
  } catch (error) {
    // A YAML error quotes the lines around it, which may hold a token.
    throw new Error(`${path} is not a kubeconfig: ${(error as Error).message.split("\n")[0]}`);
  }
  return config;
}
