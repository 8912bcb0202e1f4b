// Puts the parts together.
import { pino } from "pino";
import { serve } from "../api/http.js";
import { apiRoutes } from "../api/routes.js";
import { readTokens } from "../api/tokens.js";
import { assembled, type Defer } from "../common/assembly.js";
import { Metrics } from "../common/metrics.js";
import { redactText } from "../common/redact.js";
import { type Environment, readSettings } from "../config/environment.js";
import { DEFAULT_PATH } from "../config/load.js";
import { workQueues } from "../jobs/queue.js";
import { startWorkers } from "../jobs/workers.js";
import { Planes } from "../karmada/cache/planes.js";
import { identifier, startSlackApp } from "../slack/app.js";
import { webApiProbe, webClient } from "../slack/client.js";
import { startWith } from "../store/configuration.js";
import { Deliveries } from "../store/deliveries.js";
import { connect, redisOptions } from "../store/redis.js";
import { Rollouts } from "../store/rollouts.js";
import { ConfigFiles } from "./config-files.js";
import { monitoringRoutes } from "./monitoring.js";
import { requireAppsOfOpenRollouts } from "./open-rollouts.js";
import { Reloader } from "./reload.js";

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
  const files = new ConfigFiles(environment.ROLLOUT_CONFIG || DEFAULT_PATH);
  const { apps, digest: configDigest } = files.configuration();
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
  const services = { apps, configDigest, planes, ...stores, queues, metrics, log, environment };
  await requireAppsOfOpenRollouts(stores.rollouts, apps);
  await startWith(redis, configDigest);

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
  const stop = new AbortController();
  void new Reloader(services, files).run(stop.signal);
  defer(() => stop.abort());
  log.info({ port: server.port, role: role ?? "slack and worker", apps: apps.size }, "started");
  return { port: server.port };
}
