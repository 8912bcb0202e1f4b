// The routes that probes and Prometheus read.
import { queryOf, type Routes, sendJson } from "../api/http.js";
import type { WorkQueues } from "../jobs/queue.js";
import type { Services } from "../services.js";
import { redisProblem } from "../store/redis.js";

/** Says why a part cannot be used, if so. */
type Probe = () => string | undefined | Promise<string | undefined>;

export function monitoringRoutes(services: Services & { queues: WorkQueues }, slack: Probe): Routes {
  const { metrics, redis, planes, rollouts, queues } = services;
  metrics.gauge("open_rollouts", "1 for each app with an open rollout", "app", async () =>
    Object.fromEntries(Object.keys(await rollouts.openIds()).map((app) => [app, 1])),
  );
  metrics.gauge("queue_depth", "Jobs waiting for a worker", "queue", async () =>
    Object.fromEntries(
      await Promise.all(
        Object.values(queues).map(async ({ jobs }) => [jobs.name, await jobs.getWaitingCount()] as const),
      ),
    ),
  );
  const probes: Record<string, Probe> = { slack, redis: () => redisProblem(redis), karmada: () => planes.problem };
  return {
    "GET /healthz": (_, response) => sendJson(response, 200, { ok: true }),
    "GET /readyz": async (request, response) => {
      // An excluded part is not asked, or its outage would make the answer late.
      const excluded = queryOf(request).getAll("exclude");
      const asked = Object.entries(probes).filter(([part]) => !excluded.includes(part));
      const states = await Promise.all(asked.map(async ([part, probe]) => [part, (await probe()) ?? "ok"] as const));
      sendJson(response, states.every(([, state]) => state === "ok") ? 200 : 503, Object.fromEntries(states));
    },
    "GET /metrics": async (_, response) => {
      response.writeHead(200, { "content-type": metrics.registry.contentType }).end(await metrics.registry.metrics());
    },
  };
}
