// Keeps the App Home true for those who have it open. Slack says when a Home is opened, but not when it is left.
import { hash } from "node:crypto";
import type { WebClient } from "@slack/web-api";
import { homeOf } from "../commands/app-status.js";
import type { Directory } from "../commands/context.js";
import type { Services } from "../services.js";
import { HOMES } from "./limits.js";
import { Deferred, paced } from "./post.js";
import { homeBlocks } from "./views/overview.js";

const FOLLOW_MS = 3_600_000;
const REFRESH_MS = 2000;
/** A large fleet is drawn less often, so that Homes take no more than this part of the process's time. */
const TIME_SHARE = 0.02;
/** Calls that refreshes leave for people who open their Home. */
const RESERVE = 20;

export interface Homes {
  open(user: string): Promise<void>;
  stop(): void;
}

export function keepHomes(services: Services, slack: WebClient, directory: Directory): Homes {
  const viewers = new Map<string, { until: number; drawn?: string }>();
  let timer: NodeJS.Timeout | undefined;

  async function draw(user: string, reserve: number, statuses?: Parameters<typeof homeOf>[2]): Promise<void> {
    const viewer = viewers.get(user);
    if (!viewer) return;
    const blocks = homeBlocks(await homeOf({ ...services, directory }, user, statuses), viewer.until);
    const drawn = hash("sha1", JSON.stringify(blocks));
    if (drawn === viewer.drawn) return;
    await paced(services, HOMES, reserve, () => slack.views.publish({ user_id: user, view: { type: "home", blocks } }));
    // Whoever was served last waits longest for the next call.
    const current = viewers.get(user);
    if (current && viewers.delete(user)) viewers.set(user, { ...current, drawn });
  }

  const report = (error: Error): void => {
    if (!(error instanceof Deferred)) services.log.warn({ cause: error.message }, "cannot draw an App Home");
  };
  async function refresh(): Promise<void> {
    const { user: cpuBefore } = process.cpuUsage();
    const statuses: Parameters<typeof homeOf>[2] = new Map();
    for (const [user, { until }] of Array.from(viewers)) {
      if (Date.now() > until) viewers.delete(user);
      else await draw(user, RESERVE, statuses).catch(report);
    }
    timer = undefined;
    schedule((process.cpuUsage().user - cpuBefore) / 1000 / TIME_SHARE);
  }
  function schedule(delay = 0): void {
    if (viewers.size > 0)
      timer ??= setTimeout(() => void refresh(), Math.min(30_000, Math.max(REFRESH_MS, delay))).unref();
  }

  return {
    async open(user) {
      viewers.set(user, { until: Date.now() + FOLLOW_MS });
      await draw(user, 0).catch(report);
      schedule();
    },
    stop() {
      viewers.clear();
      clearTimeout(timer);
    },
  };
}
