// A guarded app's pipeline: it writes to Karmada, and knows which of its writes somebody has started.
import { expect, vi } from "vitest";
import { GUARD_LABEL } from "../../../src/karmada/names.js";
import { guardIn } from "../../../src/karmada/observe/guard.js";
import type { Rollout } from "../../../src/planner/model/rollout.js";
import { buttonsOf, textOf } from "../../../src/sandbox/slack/index.js";
import type { TestNamespace } from "../../support/fleet-namespace.js";
import { probeApp } from "../../support/probe-app.js";
import type { World } from "../../support/world.js";

export const STUCK = { timeout: 150_000, interval: 100 };
/** With four pods in each cluster and a surge of one. A canary comes on top. */
export const SIZE = 4;

export const objectsOf = (name: string, tag: string) =>
  probeApp({ name, replicas: SIZE, scheduling: "Duplicated", image: `registry.example/shop/http-probe:${tag}` });

export class Pipeline {
  private readonly started = new Set<string>();
  private witness?: ReturnType<TestNamespace["witness"]>;

  constructor(
    private readonly world: World,
    private readonly app: { name: string; channel: string; ns: TestNamespace },
  ) {}

  async untilGuarded() {
    await expect.poll(() => this.guard(), STUCK).toBeDefined();
    this.witness = this.app.ns.witness();
    this.started.add("v1");
  }

  /** Karmada's faults hit a pipeline too, and it tries again. */
  push(tag: string) {
    return vi.waitFor(() => this.app.ns.apply(objectsOf(this.app.name, tag)[0]), STUCK);
  }

  offerOf(tag: string) {
    const { name, channel } = this.app;
    return vi.waitFor(() => {
      const offer = this.world.slack
        .messages(channel)
        .findLast((message) => buttonsOf(message).includes("Start") && textOf(message).includes(`:${tag}\``));
      if (!offer) throw new Error(`${name} offers no ${tag}`);
      return offer;
    }, STUCK);
  }

  /** From now on its pods may start. */
  starting(tag: string) {
    this.expectNoUnapprovedPod();
    this.started.add(tag);
  }

  expectNoUnapprovedPod() {
    const pods = Object.values(this.witness!.report()).flatMap(({ started }) => started);
    const tags = pods.map(({ image }) => image.split(":").at(-1)!);
    expect(
      tags.filter((tag) => !this.started.has(tag)),
      `unapproved pods of ${this.app.name}`,
    ).toEqual([]);
  }

  async expectOnRecord(stable: string, ended: Rollout[]) {
    const { approved, rejected } = guardIn(await this.guard());
    const aborted = ended.filter(({ spec: { outcome } }) => outcome?.kind === "aborted" && outcome.by);
    expect(approved.template.spec.containers[0]!.image).toMatch(new RegExp(`:${stable}$`));
    expect(rejected, `rejected by ${this.app.name}`).toEqual(aborted.map(({ spec }) => spec.releases[0].fingerprint));
  }

  private async guard() {
    return (await this.app.ns.list("OverridePolicy")).find(({ metadata }) => metadata.labels?.[GUARD_LABEL]);
  }
}
