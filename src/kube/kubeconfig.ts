import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { z } from "zod";
import { decodeYaml, parseYaml } from "../common/yaml.js";
import { execConfig, ExecPlugin } from "./exec-plugin.js";

/** The keys that client-node ignores. */
const rawUser = z.object({ tokenFile: z.string().nullish(), "as-groups": z.array(z.string()).nullish() }).nullish();

export interface Credentials {
  config: KubeConfig;
  server: string;
  /** Read for each request, because it is rotated. */
  tokenFile?: string;
  plugin?: ExecPlugin;
  /** To impersonate. */
  groups?: string[];
}

interface File {
  folder: string;
  config: KubeConfig;
  users: { name?: string; user?: unknown }[];
}

/** `paths` is a list, as in KUBECONFIG: the first file that defines a name wins. */
export function loadKubeconfig(paths: string | undefined, context?: string): Credentials {
  const listed = (paths || join(homedir(), ".kube", "config")).split(delimiter).filter(Boolean);
  const files = listed.filter((path) => existsSync(path)).map(loadFile);
  if (files.length === 0) throw new Error(`KUBECONFIG: no file at ${listed.join(" or ")}`);

  const name = context ?? files.map(({ config }) => config.currentContext).find(Boolean) ?? "";
  const contexts = files.flatMap(({ config }) => config.contexts);
  const chosen = contexts.find((each) => each.name === name);
  const cluster = files.flatMap(({ config }) => config.clusters).find((each) => each.name === chosen?.cluster);
  if (!chosen || !cluster) {
    const known = contexts.map((each) => each.name).join(", ");
    const lack = name ? `context "${name}" with a cluster` : "current-context";
    throw new Error(`${listed.join(", ")} has no ${lack}; it has: ${known || "no context at all"}`);
  }
  const home = files.find(({ config }) => config.getUser(chosen.user));
  if (chosen.user && !home) throw new Error(`${listed.join(", ")} has no user "${chosen.user}" for context "${name}"`);

  // Without a user, client-node would leave out the cluster's certificate authority too.
  const { exec, token, ...user } = home?.config.getUser(chosen.user) ?? { name: "anonymous" };
  const raw = rawUser.parse(home?.users.find((each) => each.name === chosen.user)?.user);
  const beside = (path: string): string => resolve(home?.folder ?? "", path);
  const tokenFile = raw?.tokenFile ? beside(raw.tokenFile) : undefined;
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, { ...user, token: tokenFile ? undefined : token });

  const plugin = exec && !token && !tokenFile ? execConfig.safeParse(exec) : undefined;
  if (plugin?.error) throw new Error(`user "${user.name}" has a bad \`exec\`: ${z.prettifyError(plugin.error)}`);
  if (plugin?.data.command.includes("/")) plugin.data.command = beside(plugin.data.command);
  return {
    config,
    server: cluster.server.includes("://") ? cluster.server : `https://${cluster.server}`,
    tokenFile,
    plugin: plugin && new ExecPlugin(plugin.data, cluster),
    groups: raw?.["as-groups"] ?? undefined,
  };
}

function loadFile(path: string): File {
  const folder = dirname(resolve(path));
  const config = new KubeConfig();
  try {
    const [raw = {}] = parseYaml(decodeYaml(readFileSync(path))) as Partial<Pick<File, "users">>[];
    // As with kubectl, a half-made entry matters only to a context that uses it.
    config.loadFromString(JSON.stringify(raw), { onInvalidEntry: "filter" });
    config.makePathsAbsolute(folder);
    return { folder, config, users: raw.users ?? [] };
  } catch (error) {
    // A YAML error quotes the lines around it, which may hold a token.
    throw new Error(`${path} is not a kubeconfig: ${(error as Error).message.split("\n")[0]}`);
  }
}
