import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { dump } from "js-yaml";
import { z } from "zod";
import { appFields, MOST_WORKLOADS } from "../config/schema.js";
import { discoverApps } from "../karmada/observe/discover.js";
import { KarmadaClient } from "../kube/client.js";
import { count, listOf } from "../planner/model/words.js";
import { schemaText } from "./schema.js";

const SCHEMA_FILE = "rollout.schema.json";

interface InitOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  channel?: string;
  deployer?: string[];
  output?: string;
}

const { shape } = appFields;
const checkedOptions = z
  .object({ channel: shape.channel, deployer: shape.deployers, namespace: shape.namespace })
  .partial();

export async function init(options: InitOptions): Promise<void> {
  const { context, namespace, channel, output = process.env.ROLLOUT_CONFIG || "rollout.yaml" } = options;
  const deployers = options.deployer?.flatMap((ids) => ids.split(","));
  const [issue] = checkedOptions.safeParse({ channel, namespace, deployer: deployers }).error?.issues ?? [];
  if (issue) throw new Error(`--${String(issue.path[0])}: ${issue.message}`);
  if (existsSync(output)) throw new Error(`${output} exists, and stays as it is. Name another file with --output`);

  const client = new KarmadaClient(options.kubeconfig ?? process.env.KUBECONFIG, context);
  const { apps, leftOut } = await discoverApps(client, MOST_WORKLOADS, namespace)
    .catch((error: Error) => {
      throw new Error(`cannot read Karmada: ${error.message}. --kubeconfig and --context must name its control plane`);
    })
    .finally(() => client.close());
  for (const line of leftOut) console.log(line);
  const names = Object.keys(apps);
  if (names.length === 0)
    throw new Error(
      `Karmada propagates no workload${namespace ? ` in ${namespace}` : ""}. Apply one with a PropagationPolicy first`,
    );

  // No ids can be mistaken for these, so the bot will not start until they are replaced.
  const people = { channel: channel ?? "your-channel-id", deployers: deployers ?? ["your-user-id"] };
  const yaml = dump({ defaults: { ...(context && { context }), ...people }, apps }, { noRefs: true, flowLevel: 3 });
  mkdirSync(dirname(output), { recursive: true });
  writeFileSync(output, `# yaml-language-server: $schema=./${SCHEMA_FILE}\n${yaml}`, { flag: "wx" });
  writeFileSync(join(dirname(output), SCHEMA_FILE), schemaText());

  console.log(`Wrote ${output} with ${count(names.length, "app")} (${listOf(names)}), and ${SCHEMA_FILE} beside it.`);
  if (!channel) console.log("Fill in the `channel`: its id is at the foot of the channel's details in Slack.");
  if (!deployers) console.log("Fill in the `deployers`: a profile's menu in Slack has Copy member ID.");
  console.log("Then run `rollout-bot doctor`.");
}
