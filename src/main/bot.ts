// Puts the parts together.
import { pino } from "pino";
import { serve } from "../api/http.js";
import { apiRoutes } from "../api/routes.js";
import { readTokens } from "../api/tokens.js";
import { loadConfig } from "../commands/steps.js";
import { assembled, type Defer } from "../common/assembly.js";
import { Metrics } from "../common/metrics.js";
import { redactText } from "../common/redact.js";
import { type Environment, readSettings } from "../config/environment.js";
import { ConfigError } from "../config/load.js";
import { workQueues } from "../jobs/queue.js";
import { startWorkers } from "../jobs/workers.js";
import { Planes } from "../karmada/cache/planes.js";
import type { Services } from "../services.js";
import { identifier, startSlackApp } from "../slack/app.js";
import { webApiProbe, webClient } from "../slack/client.js";
import { Deliveries } from "../store/deliveries.js";
import { connect, redisOptions } from "../store/redis.js";
import { Rollouts } from "../store/rollouts.js";
import { monitoringRoutes } from "./monitoring.js";

export type ProcessRole = "slack" | "worker";

export interface Bot {
  port: number;
  stop(): Promise<void>;
}

/** Without a role, it takes both. */
export function startBot(environment: Environment, role?: ProcessRole): Promise<Bot> {
  return assembled((defer) => assemble(environment, role, defer));
}

async function assemble(
  environment: Environment,
  role: ProcessRole | undefined,
  defer: Defer,
): Promise<{ port: number }> {
  const apps = loadConfig(environment.ROLLOUT_CONFIG || undefined);
  const settings = readSettings(environment);
  const tokens = readTokens(environment, apps);
  const log = pino({
    level: settings.LOG_LEVEL,
    serializers: { cause: (cause: unknown) => redactText(String(cause)) },
  });
  const planes = new Planes(settings.KUBECONFIG, [...apps.values()], log);
  defer(() => planes.close());
  const redis = await connect(settings, log);
  defer(() => redis.disconnect());
  const queues = workQueues(redis, log);
  defer(() => Promise.all(Object.values(queues).map((queue) => queue.close())));
  const metrics = new Metrics();
  const stores = { redis, rollouts: new Rollouts(redis), deliveries: new Deliveries(redis) };
  const services = { apps, planes, ...stores, queues, metrics, log, environment };
  await requireAppsOfOpenRollouts(services);

  const slack = webClient(settings, log);
  const onChange = (app: string): void => {
    metrics.reactions.saw(app, Date.now());
    if (role !== "slack") queues.reconcile.add(app);
  };
  const [identify] = await Promise.all([identifier(slack), planes.start(onChange)]);
  if (planes.problem) log.warn({ cause: planes.problem }, "cannot watch Karmada yet");
  if (role !== "slack") defer(startWorkers(services, slack, redisOptions(settings)));
  const slackApp = role === "worker" ? undefined : await startSlackApp(services, settings, slack, identify);
  defer(() => slackApp?.stop());

  const webApiProblem = webApiProbe(slack);
  const routes = {
    "POST /slack/events": slackApp?.events,
    ...monitoringRoutes(services, () => slackApp?.problem() ?? webApiProblem()),
    ...apiRoutes(services, tokens),
  };
  const server = await serve(routes, settings.HOST, settings.PORT, log);
  defer(() => server.close());
  log.info({ port: server.port, role: role ?? "slack and worker", apps: apps.size }, "started");
  return { port: server.port };
}

/** Otherwise the rollout's pods would stay for ever, with nobody watching them. */
async function requireAppsOfOpenRollouts({ apps, rollouts }: Services): Promise<void> {
  for (const [name, id] of Object.entries(await rollouts.openIds())) {
    const rollout = (await rollouts.get(id))?.rollout;
    const app = apps.get(name);
    if (JSON.stringify([app?.workload, app?.channel]) === JSON.stringify([rollout?.workload, rollout?.channel]))
      continue;
    throw new ConfigError(
      `apps.${name}: rollout ${id} is open. End it before you remove the app or change its channel, context, namespace or workload`,
    );
  }
}
