import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { Metrics } from "./common/metrics.js";
import type { Apps } from "./config/load.js";
import type { Planes } from "./karmada/cache/planes.js";
import type { Deliveries } from "./store/deliveries.js";
import type { Rollouts } from "./store/rollouts.js";

/** What is asked of a work queue. */
export interface Queue<Item = string> {
  add(item: Item): void;
  addAfter(item: Item, delay?: number): void;
}

export interface ProbeRequest {
  app: string;
  rollout: string;
  cluster: string;
  withChecks: boolean;
}

/** What commands and jobs work with. */
export interface Services {
  /** A changed configuration replaces this and its digest, so neither is kept beyond a job or a command. */
  apps: Apps;
  configDigest: string;
  planes: Planes;
  redis: Redis;
  rollouts: Rollouts;
  deliveries: Deliveries;
  /** By app, by rollout or channel, and by cluster. */
  queues: { reconcile: Queue; deliver: Queue; probe: Queue<ProbeRequest> };
  metrics: Metrics;
  log: Logger;
  environment: Record<string, string | undefined>;
}
