// The replicas' rollout.yaml. Each version has an idle app of its own, whose workload needs the watches changed.
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { dump } from "js-yaml";
import { ConfigFiles } from "../../../src/main/config-files.js";
import { textOf } from "../../../src/sandbox/slack/index.js";
import { probeApp } from "../../support/probe-app.js";
import type { World } from "../../support/world.js";
import { type App, settingsOf } from "./apps.js";
import { People } from "./people.js";
import type { Replicas } from "./replicas.js";
import { until } from "./waiting.js";

export const IDLE = {
  channel: "C0IDLE",
  users: Array.from({ length: 100 }, (_, user) => `U0IDLE${user}`),
  objects: [0, 1].flatMap((n) => probeApp({ name: `idle${n}`, replicas: 3, image: `registry.example/idle:side${n}` })),
};

export class Configuration {
  replicas!: Replicas;
  private version = 0;
  private isChanging = false;
  private readonly people = new People(IDLE.users);

  constructor(
    private readonly world: World,
    private readonly apps: App[],
  ) {}

  /** As the kubelet swaps a ConfigMap's files. Resolves with their digest. */
  async write(mistake = {}) {
    const { world, version } = this;
    const idle = {
      namespace: world.ns.name,
      channel: IDLE.channel,
      deployers: IDLE.users,
      workload: `deployment/idle${version % 2}`,
    };
    const apps = Object.fromEntries([
      ...this.apps.map((app) => [app.name, settingsOf(app)]),
      [`idle-${version}`, idle],
    ]);
    const defaults = { links: { Runbook: `https://wiki.example/${version}` }, ...mistake };
    await world.write("next.yaml", dump({ defaults, apps }));
    await rename(join(world.dir, "next.yaml"), world.env.ROLLOUT_CONFIG);
    return new ConfigFiles(world.env.ROLLOUT_CONFIG).digest;
  }

  change() {
    return this.alone(() => this.advance());
  }

  breakAndMend() {
    return this.alone(async () => {
      const digest = await this.write({ onFailure: "shrug" });
      await until("a replica refuses a broken rollout.yaml", () =>
        this.replicas.all.some(({ configuration }) => configuration?.digest === digest && configuration.isRefused),
      );
      await this.untilAnswered("the last good rollout.yaml is still in force");
      await this.advance();
    });
  }

  private async advance() {
    this.version++;
    const digest = await this.write();
    const writtenAt = Date.now();
    // One that was still starting may have read either file, and does not say which.
    await until("every replica takes up a changed rollout.yaml", () =>
      this.replicas.all.every(
        ({ startedAt, configuration }) =>
          startedAt > writtenAt || (configuration?.digest === digest && !configuration.isRefused),
      ),
    );
    await this.untilAnswered("an app that rollout.yaml has gained is served");
  }

  private async untilAnswered(what: string) {
    const { slack } = this.world;
    let [asker, askedAt] = ["", 0];
    const ask = (user: string) => {
      [asker, askedAt] = [user, Date.now()];
      return slack.command(user, IDLE.channel, `status --app idle-${this.version}`);
    };
    await this.people.insist(what, ask, () =>
      slack
        .ephemerals(asker)
        .some((answer) => Number(answer.ts) * 1000 >= askedAt && textOf(answer).includes(`side${this.version % 2}`)),
    );
  }

  private async alone(task: () => Promise<void>) {
    if (this.isChanging) return false;
    this.isChanging = true;
    await task();
    this.isChanging = false;
    return true;
  }
}
