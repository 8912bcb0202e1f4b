import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { Apps } from "./config/load.js";
import type { Waker } from "./jobs/queues.js";
import type { Planes } from "./karmada/planes.js";
import type { Metrics } from "./metrics.js";
import type { Deliveries } from "./store/deliveries.js";
import type { Rollouts } from "./store/rollouts.js";

/** What commands and jobs work with. */
export interface Services {
  apps: Apps;
  planes: Planes;
  redis: Redis;
  rollouts: Rollouts;
  deliveries: Deliveries;
  wake: Waker;
  metrics: Metrics;
  log: Logger;
  environment: Record<string, string | undefined>;
}
