// Takes up a changed configuration while the bot runs. One that cannot be used is reported, and the last good one stays.
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { readTokens } from "../api/tokens.js";
import { redactText } from "../common/redact.js";
import type { Apps } from "../config/load.js";
import type { App } from "../config/schema.js";
import { listOf } from "../planner/model/words.js";
import type { Services } from "../services.js";
import { recordConfigState, supersede } from "../store/configuration.js";
import { channelOutbox } from "../store/deliveries.js";
import { isRedisError } from "../store/redis.js";
import type { ConfigFiles, Configuration } from "./config-files.js";
import { isAppOf, openRollouts, requireAppsOfOpenRollouts } from "./open-rollouts.js";

const POLL_MS = 500;
/** What stands in a file's way may pass: a rollout ends, or the kubeconfig gets its context. */
const RETRY_MS = 3000;
const MOST_CAUSES = 5;

interface State {
  digest: string;
  isRefused: boolean;
  text: string;
}

export class Reloader {
  private state: State;
  /** Set until Redis has the state. */
  private isUnrecorded = false;
  private retryAt = 0;
  /** Each app as it was before it was last removed or moved. */
  private readonly former = new Map<string, App>();

  constructor(
    private readonly services: Services,
    private readonly files: ConfigFiles,
  ) {
    this.state = { digest: services.configDigest, isRefused: false, text: "" };
    services.metrics.reloadSuccessful.set(1);
  }

  async run(stop: AbortSignal): Promise<void> {
    while (await sleep(POLL_MS, true, { signal: stop }).catch(() => false)) {
      for (const step of [() => this.restoreApps(), () => this.followFiles(), () => this.record()])
        await step().catch((cause: unknown) => this.services.log.debug({ cause }, "cannot follow the configuration"));
    }
  }

  /** A replica whose file is older can still open a rollout of an app that this one has removed or moved. */
  private async restoreApps(): Promise<void> {
    const { apps, rollouts } = this.services;
    if (this.former.size === 0) return;
    const needed = (await openRollouts(rollouts, (name) => this.former.has(name))).flatMap((rollout) => {
      const app = this.former.get(rollout.app);
      return isAppOf(rollout, app) && !isAppOf(rollout, apps.get(app.name)) ? [[app.name, app] as const] : [];
    });
    if (needed.length > 0) await this.use({ digest: "", apps: new Map([...apps, ...needed]) }, async () => {});
  }

  private async followFiles(): Promise<void> {
    const { files, services } = this;
    // Without Redis it is not known which rollouts are open, and that is no fault of the file's.
    if (!files.poll() || services.redis.status !== "ready") return;
    const { digest } = files;
    const { apps: before, configDigest, environment, redis, rollouts } = services;
    if (digest === this.state.digest && Date.now() < this.retryAt) return;
    try {
      if (digest !== configDigest) {
        const next = files.configuration();
        readTokens(environment, next.apps);
        await requireAppsOfOpenRollouts(rollouts, next.apps);
        await this.use(next, async () => {
          await requireAppsOfOpenRollouts(rollouts, next.apps);
          await supersede(redis, configDigest, digest);
        });
      }
      this.enter({
        digest,
        isRefused: false,
        text: `The configuration is in force. ${changes(before, services.apps)}`,
      });
    } catch (error) {
      if (isRedisError(error as Error)) throw error;
      this.retryAt = Date.now() + RETRY_MS;
      const text = `The changed configuration is not in force, and the last good one stays.\n${causesOf(error as Error)}`;
      this.enter({ digest, isRefused: true, text });
    }
  }

  private async use({ digest, apps }: Configuration, lastCheck: () => Promise<void>): Promise<void> {
    const { services } = this;
    await services.planes.switchTo([...apps.values()], lastCheck);
    for (const [name, app] of services.apps) {
      const next = apps.get(name);
      if (!isDeepStrictEqual([app.workloads, app.channel], [next?.workloads, next?.channel]))
        this.former.set(name, app);
    }
    Object.assign(services, { apps, configDigest: digest });
    if (services.planes.problem) services.log.warn({ cause: services.planes.problem }, "cannot watch Karmada yet");
    for (const name of apps.keys()) services.queues.reconcile.add(name);
  }

  private enter(state: State): void {
    if (state.digest === this.state.digest && state.isRefused === this.state.isRefused) return;
    this.state = state;
    this.isUnrecorded = true;
    this.services.log[state.isRefused ? "error" : "info"]({ digest: state.digest }, state.text);
    this.services.metrics.reloadSuccessful.set(Number(!state.isRefused));
  }

  private async record(): Promise<void> {
    if (!this.isUnrecorded) return;
    const { apps, redis, queues } = this.services;
    const outboxes = [...new Set([...apps.values()].map(({ channel }) => channelOutbox(channel)))];
    for (const outbox of await recordConfigState(redis, this.state, outboxes)) queues.deliver.add(outbox);
    this.isUnrecorded = false;
  }
}

/** Without the lines of the file that a YAML error quotes after an empty one. */
function causesOf({ message }: Error): string {
  const causes = message.split("\n\n")[0]!.split("\n");
  const more = causes.length > MOST_CAUSES ? [`and ${causes.length - MOST_CAUSES} more`] : [];
  return redactText([...causes.slice(0, MOST_CAUSES), ...more].join("\n"));
}

function changes(before: Apps, after: Apps): string {
  const names = [...after.keys()];
  const lists = {
    Added: names.filter((name) => !before.has(name)),
    Changed: names.filter((name) => before.has(name) && !isDeepStrictEqual(before.get(name), after.get(name))),
    Removed: [...before.keys()].filter((name) => !after.has(name)),
  };
  const sentences = Object.entries(lists).flatMap(([verb, apps]) =>
    apps.length > 0 ? `${verb}: ${listOf(apps, 20)}.` : [],
  );
  return sentences.join(" ") || "No app has changed.";
}
