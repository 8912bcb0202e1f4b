// The people of one app: they roll out one release after another, and judge each by what the members ran.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";
import type { Rollout } from "../../../src/planner/model/rollout.js";
import { buttonsOf, textOf } from "../../../src/sandbox/slack/index.js";
import type { Delivered } from "../../../src/sandbox/slack/people.js";
import type { Rollouts } from "../../../src/store/rollouts.js";
import type { TestNamespace } from "../../support/fleet-namespace.js";
import { MEMBERS, type World } from "../../support/world.js";
import { Pipeline, SIZE, STUCK } from "./pipeline.js";

/** A command is lost if its replica dies with it, so a person types it again. */
const RETYPE_MS = 2000;
const STRATEGIES = [
  { command: "canary member1", clusters: ["member1"], mostPods: SIZE + 2 },
  { command: "rolling member1,member2", clusters: ["member1", "member2"], mostPods: SIZE + 1 },
  { command: "wave member2,member3 25,50", clusters: ["member2", "member3"], mostPods: SIZE + 1 },
  { command: "wave all 50,100", clusters: MEMBERS, mostPods: SIZE + 1 },
];
/** They end at a click, so that people decide how the rollout ends. */
const STEPS = ["canary member1 --wait 0", "wave member2 25,50"];
const ON_STEPS = { command: "start", clusters: ["member1", "member2"], mostPods: SIZE + 2 };
const BY_DEFAULT = { command: "start", clusters: ["member1"], mostPods: SIZE + 2 };

/** How an app's releases begin. `opening` is the first line of each rollout's record. */
export const WAYS = [
  { by: "tag", opening: /^typed/, config: {} },
  { by: "bare command", opening: /^typed/, config: { guard: true } },
  { by: "itself", opening: /^started/, config: { guard: true, steps: STEPS, autoStart: true } },
  { by: "tag", opening: /^typed/, config: {} },
  { by: "button", opening: /^clicked/, config: { guard: true, steps: STEPS } },
  { by: "itself", opening: /^started/, config: { guard: true, autoStart: true } },
  { by: "tag", opening: /^typed/, config: {} },
  { by: "button", opening: /^clicked/, config: { guard: true } },
] as const;

async function expectPods(
  ns: TestNamespace,
  witness: ReturnType<TestNamespace["witness"]>,
  member: string,
  { tags, last, mostPods }: { tags: string[]; last: string; mostPods: number },
  where: string,
) {
  const tagsIn = (pods: { image: string }[]) => pods.map(({ image }) => image.split(":").at(-1)!);
  await expect.poll(() => tagsIn(ns.pods(member)), { message: where }).toEqual(Array(SIZE).fill(last));
  const seen = witness.report()[member]!;
  expect(seen.fewestReady, `fewest ready: ${where}`).toBe(SIZE);
  expect(seen.mostPods, `most pods: ${where}`).toBeLessThanOrEqual(mostPods);
  expect(
    tagsIn(seen.started).filter((tag) => !tags.includes(tag)),
    `strays: ${where}`,
  ).toEqual([]);
}

export class Actor {
  /** A replica that is frozen now may hold a command that was meant for this rollout, so the next one waits. */
  thawed: Promise<unknown> = Promise.resolve();
  readonly ended: Rollout[] = [];
  readonly deletedCards: string[] = [];
  /** Each request comes from a user of its own, which ties it to its answer and its audit entry. */
  readonly askers: string[] = [];
  /** The tag that the template should have. */
  stable = "v1";
  private readonly promoted = new Set<string>();
  readonly redelivered = new Set<string>();
  private latest?: { user: string; sent: Delivered };
  /** The id of the open rollout. */
  current?: string;
  private archived = false;
  readonly pipeline?: Pipeline;

  constructor(
    private readonly world: World,
    private readonly rollouts: Rollouts,
    readonly app: { name: string; channel: string; users: string[]; ns: TestNamespace; way: (typeof WAYS)[number] },
    private readonly random: () => number,
  ) {
    if ("guard" in app.way.config) this.pipeline = new Pipeline(world, app);
  }

  async rollOut() {
    const { name, ns, way } = this.app;
    const typed = STRATEGIES[Math.floor(this.random() * STRATEGIES.length)]!;
    const strategy =
      way.by === "tag" || way.by === "bare command" ? typed : "steps" in way.config ? ON_STEPS : BY_DEFAULT;
    const [finalizes, waits] = [this.random() < 0.4, this.random() < 0.7];
    const tag = `v${this.ended.length + 2}`;
    const witness = ns.witness();

    const id = await this.open(strategy.command, tag, async () => {
      const found = (await this.rollouts.openIds())[name] ?? (await this.rollouts.history(name, 0, 1))[0]?.id;
      if (!found || found === this.ended.at(-1)?.id) throw new Error(`${name} opens no rollout`);
      return found;
    });
    this.current = id;
    const reaches = (what: string, holds: (rollout: Rollout) => unknown) => async () => {
      const { rollout } = (await this.rollouts.get(id))!;
      if (!holds(rollout))
        throw new Error(
          `${name} is stuck before ${what}: ${JSON.stringify([{ ...rollout.spec, releases: [] }, rollout.status])}`,
        );
      return rollout;
    };
    if (waits || finalizes)
      await vi.waitFor(
        reaches("its pods", ({ spec, status }) => spec.outcome ?? status.waiting?.kind === "click"),
        STUCK,
      );
    // It lands around the decision and the end. Only a button is sure not to take it for the release that was meant.
    const stray = way.by === "button" && sleep(this.random() * 3000).then(() => this.pipeline!.push(`${tag}-stray`));
    await sleep(this.random() * 1500);
    await this.insist(
      this.typing(finalizes ? "finalize --wait 0" : "abort"),
      reaches(
        "its decision",
        ({ spec, status }) => status.phase !== "open" || spec.queue.some(({ kind }) => kind === "finalize"),
      ),
    );
    const rollout = await vi.waitFor(
      reaches("its end", ({ status }) => status.phase === "closed"),
      STUCK,
    );
    this.current = undefined;
    this.ended.push(rollout);

    const known = [this.stable, tag];
    if (rollout.spec.outcome?.kind === "finalized") this.stable = tag;
    await Promise.all([this.thawed, stray]);
    for (const member of MEMBERS) {
      const isNamed = finalizes || this.promoted.has(id) || strategy.clusters.includes(member);
      const allowed = { tags: isNamed ? known : [], last: this.stable, mostPods: strategy.mostPods };
      await expectPods(ns, witness, member, allowed, `${name} in ${member}, rollout ${id} (${strategy.command})`);
    }
  }

  private async open(command: string, tag: string, opened: () => Promise<string>) {
    const { pipeline, app } = this;
    if (!pipeline) return this.insist(this.typing(`${command} --tag ${tag} --wait 0`), opened);
    if (app.way.by === "itself") {
      pipeline.starting(tag);
      await pipeline.push(tag);
      return vi.waitFor(opened, STUCK);
    }
    await pipeline.push(`${tag}-superseded`);
    await sleep(this.random() * 700);
    await pipeline.push(tag);
    const offer = await pipeline.offerOf(tag);
    pipeline.starting(tag);
    const click = (user: string) => this.world.slack.click(user, offer, /Start/);
    return this.insist(app.way.by === "button" ? click : this.typing(`${command} --wait 0`), opened);
  }

  cardsOf(id: string) {
    return this.world.slack
      .messages(this.app.channel)
      .filter(
        (message) =>
          !message.thread_ts && message.blocks?.[0]?.type === "header" && textOf(message).includes(`rollout ${id}`),
      );
  }

  async redeliver() {
    const { latest } = this;
    this.latest = undefined;
    if (!latest) return false;
    this.redelivered.add(latest.user);
    return latest.sent.redeliver().then(Boolean, () => false);
  }

  deleteCard() {
    const [card] = this.current ? this.cardsOf(this.current) : [];
    if (!card) return false;
    this.deletedCards.push(this.current!);
    this.world.slack.deleteMessage(this.app.channel, card.ts);
    return true;
  }

  async archive(until: Promise<unknown>) {
    if (this.archived) return false;
    this.world.slack.archive(this.app.channel, (this.archived = true));
    await until;
    this.world.slack.archive(this.app.channel, (this.archived = false));
    return true;
  }

  async clickBoth() {
    const [card] = this.current ? this.cardsOf(this.current) : [];
    const forward = /Promote|Shift/;
    if (!buttonsOf(card).some((label) => forward.test(label))) return false;
    this.promoted.add(this.current!);
    const labels = this.random() < 0.5 ? [forward, /Abort/] : [/Abort/, forward];
    const clicks = await Promise.allSettled(
      labels.map((label) => this.world.slack.click(this.nextUser(), card, label)),
    );
    return clicks.every(({ status }) => status === "fulfilled");
  }

  private nextUser() {
    const user = this.app.users[this.askers.length];
    if (!user) throw new Error(`${this.app.name} needed more requests than it has users`);
    this.askers.push(user);
    return user;
  }

  private typing(text: string) {
    return (user: string) => this.world.slack.command(user, this.app.channel, text);
  }

  private async insist<T>(send: (user: string) => Promise<Delivered>, check: () => Promise<T>) {
    for (const began = Date.now(); ;) {
      const user = this.nextUser();
      const sent = await send(user).catch(() => undefined);
      this.latest = sent && { user, sent };
      try {
        return await vi.waitFor(check, { timeout: RETYPE_MS, interval: 50 });
      } catch (error) {
        if (Date.now() - began > STUCK.timeout) throw error;
      }
    }
  }
}
