// Puts the parts together.
import { pino } from "pino";
import { apiRoutes } from "./api/routes.js";
import { readTokens } from "./api/tokens.js";
import { type Environment, readSettings } from "./config/environment.js";
import { ConfigError, loadApps } from "./config/load.js";
import { queryOf, type Routes, sendJson, serve } from "./http.js";
import { Waker } from "./jobs/queues.js";
import { startWorkers } from "./jobs/workers.js";
import { Planes } from "./karmada/planes.js";
import { Metrics } from "./metrics.js";
import type { Services } from "./services.js";
import { identifier, type SlackApp, startSlackApp } from "./slack/app.js";
import { webClient } from "./slack/client.js";
import { Deliveries } from "./store/deliveries.js";
import { connect, redisOptions } from "./store/redis.js";
import { Rollouts } from "./store/rollouts.js";

export type Role = "slack" | "worker";

export interface Bot {
  port: number;
  stop(): Promise<void>;
}

/** Without a role, it takes both. */
export async function startBot(environment: Environment, role?: Role): Promise<Bot> {
  const stops: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    for (const each of stops.splice(0).reverse()) await each();
  };
  try {
    return { port: await assemble(environment, role, (each) => stops.push(each)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function assemble(
  environment: Environment,
  role: Role | undefined,
  defer: (stop: () => unknown) => void,
): Promise<number> {
  const apps = loadApps(environment.ROLLOUT_CONFIG || undefined);
  const settings = readSettings(environment);
  const tokens = readTokens(environment, apps);
  const log = pino({ level: settings.LOG_LEVEL });
  const planes = new Planes(settings.KUBECONFIG, [...apps.values()], log);
  defer(() => planes.close());
  const redis = await connect(settings, log);
  defer(() => redis.disconnect());
  const wake = new Waker(redis, log);
  defer(() => wake.close());
  const metrics = new Metrics();
  const services: Services = {
    apps,
    planes,
    redis,
    wake,
    metrics,
    log,
    environment,
    rollouts: new Rollouts(redis),
    deliveries: new Deliveries(redis),
  };
  await requireAppsOfOpenRollouts(services);

  const slack = webClient(settings, log);
  const onChange = role === "slack" ? () => {} : (app: string) => wake.now("reconcile", app, Date.now());
  const [identify] = await Promise.all([identifier(slack), planes.start(onChange)]);
  if (planes.problem) log.warn({ cause: planes.problem }, "cannot watch Karmada yet");
  if (role !== "slack") defer(startWorkers(services, slack, redisOptions(settings)));
  const slackApp = role === "worker" ? undefined : await startSlackApp(services, settings, slack, identify);
  defer(() => slackApp?.stop());

  const routes = { ...routesOf(services, slackApp), ...apiRoutes(services, tokens) };
  const server = await serve(routes, settings.HOST, settings.PORT, log);
  defer(() => server.close());
  log.info({ port: server.port, role: role ?? "slack and worker", apps: apps.size }, "started");
  return server.port;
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

function routesOf({ metrics, redis, planes, rollouts, wake }: Services, slackApp: SlackApp | undefined): Routes {
  metrics.gauge("open_rollouts", "1 for each app with an open rollout", "app", async () =>
    Object.fromEntries(Object.keys(await rollouts.openIds()).map((app) => [app, 1])),
  );
  metrics.gauge("queue_depth", "Jobs waiting for a worker", "queue", async () =>
    Object.fromEntries(
      await Promise.all(
        Object.values(wake.queues).map(async (queue) => [queue.name, await queue.getWaitingCount()] as const),
      ),
    ),
  );
  return {
    "POST /slack/events": slackApp?.events,
    "GET /healthz": (_, response) => sendJson(response, 200, { ok: true }),
    "GET /readyz": async (request, response) => {
      const redisState = await redis.ping().then(
        () => "ok",
        (error: Error) => error.message,
      );
      const parts = { slack: slackApp?.problem() ?? "ok", redis: redisState, karmada: planes.problem ?? "ok" };
      const excluded = queryOf(request).getAll("exclude");
      const isReady = Object.entries(parts).every(([part, state]) => state === "ok" || excluded.includes(part));
      sendJson(response, isReady ? 200 : 503, parts);
    },
    "GET /metrics": async (_, response) => {
      response.writeHead(200, { "content-type": metrics.registry.contentType }).end(await metrics.registry.metrics());
    },
  };
}
