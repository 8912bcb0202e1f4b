// A guarded app's pipeline: it writes to Karmada, and knows which of its writes somebody has started.
import { vi } from "vitest";
import { GUARD_LABEL } from "../../../src/karmada/names.js";
import { guardIn } from "../../../src/karmada/observe/guard.js";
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
  private readonly started = new Set(["v1"]);
  private readonly early: string[] = [];
  private witness?: ReturnType<TestNamespace["witness"]>;

  constructor(
    private readonly world: World,
    private readonly app: { name: string; channel: string; ns: TestNamespace },
  ) {}

  async untilGuarded() {
    await vi.waitFor(() => this.guard(), STUCK);
    this.witness = this.app.ns.witness();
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
    this.early.push(...this.unstarted().filter((each) => each === tag));
    this.started.add(tag);
  }

  /** The tag of each pod that came before anybody had started its revision. */
  unapprovedPods() {
    return [...this.early, ...this.unstarted()];
  }

  async guard() {
    const policy = (await this.app.ns.list("OverridePolicy")).find(({ metadata }) => metadata.labels?.[GUARD_LABEL]);
    if (!policy) throw new Error(`${this.app.name} has no guard`);
    return guardIn(policy);
  }

  private unstarted() {
    const pods = Object.values(this.witness!.report()).flatMap(({ started }) => started);
    return pods.map(({ image }) => image.split(":").at(-1)!).filter((tag) => !this.started.has(tag));
  }
}
