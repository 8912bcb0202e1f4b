// The people of one app: they roll out one release after another, and tell its witness what they have asked for.
import { setTimeout as sleep } from "node:timers/promises";
import { type Rollout } from "../../../src/planner/model/rollout.js";
import { buttonsOf, textOf } from "../../../src/sandbox/slack/index.js";
import type { Rollouts } from "../../../src/store/rollouts.js";
import { MEMBERS, type World } from "../../support/world.js";
import { type App, firstRevision, type Revision, versionOf, workloadsOf } from "./apps.js";
import { reachesItsFeatures } from "./features.js";
import { People } from "./people.js";
import { Pipeline } from "./pipeline.js";
import { decoyOf, nextRelease, type Release } from "./releases.js";
import { trace } from "./trace.js";
import { until } from "./waiting.js";
import { type Sighting, Witness } from "./witness.js";

/** What the checks need of a rollout that has ended. */
export interface Ended {
  id: string;
  way: App["way"];
  release: Release;
  fingerprint: string;
  /** Of the release. */
  outcome: Rollout["spec"]["outcome"];
  /** Abort came once finalize had begun to write the template. */
  wasRolledBack: boolean;
  /** The workloads that the release changes. */
  changed: string[];
  /** Somebody clicked to go on. */
  wasPromoted: boolean;
  seen: Sighting;
}

export class Actor {
  /** A replica that is frozen now may hold a command that was meant for this rollout, so the next one waits. */
  thawed: Promise<unknown> = Promise.resolve();
  readonly ended: Ended[] = [];
  readonly deletedCards: string[] = [];
  readonly people: People;
  readonly pipeline: Pipeline;
  readonly witness: Witness;
  stable: Revision;
  /** The open rollout. */
  current?: { id: string; since: number; wasPromoted: boolean };
  private archived = false;
  private stray?: Promise<unknown>;

  constructor(
    private readonly world: World,
    private readonly rollouts: Rollouts,
    readonly app: App,
    private readonly random: () => number,
    breach: (text: string) => void,
  ) {
    this.stable = firstRevision(app.way);
    this.people = new People(app.users);
    this.pipeline = new Pipeline(world, app);
    this.witness = new Witness(world.fleet.sandbox!, app, breach);
  }

  /** Whether one of its rollouts has reached all the features that the app has. */
  hasGoneFar() {
    return this.ended.some(reachesItsFeatures);
  }

  async rollOut() {
    const { app, stable, witness, random } = this;
    const release = nextRelease(app.way, stable, this.ended.length, !this.hasGoneFar(), random);
    const since = Date.now();
    const id = await this.open(release, since).catch((error: Error) => {
      const messages = [
        ...this.world.slack.messages(app.channel, since),
        ...this.world.slack.ephemerals(this.people.requests.at(-2)?.user ?? ""),
      ];
      throw new Error([error.message, ...messages.map((message) => textOf(message))].join("\n"), { cause: error });
    });
    const current = (this.current = { id, since, wasPromoted: false });
    const where = `${app.name}'s rollout ${id} (${release.command})`;
    trace(`opened ${where} in ${app.ns.name}: ${JSON.stringify(release)}`);

    const rollout = await this.steer(release, id, where).catch(async (error: Error) => {
      const { spec, status } = (await this.rollouts.get(id))!.rollout;
      throw new Error(`${error.message}: ${JSON.stringify([{ ...spec, releases: [] }, status])}`, { cause: error });
    });
    const { releases, rollbackOf, outcome: own } = rollout.spec;
    const wasRolledBack = rollbackOf !== undefined && own?.kind === "finalized";
    const outcome = wasRolledBack ? { ...own, kind: "aborted" as const } : own;
    this.current = undefined;
    if (outcome?.kind === "finalized") this.stable = release.revision;
    this.ended.push({
      ...current,
      way: app.way,
      release,
      fingerprint: releases[0].fingerprint,
      outcome,
      wasRolledBack,
      changed: workloadsOf(app.way).filter((each) => versionOf(release.revision, each) !== versionOf(stable, each)),
      seen: witness.close(this.stable, where),
    });
    await Promise.all([this.thawed, this.stray]);
  }

  private async open(release: Release, since: number) {
    const { pipeline, people, app, stable, rollouts } = this;
    const { command, revision, clusters, extra } = release;
    const what = `${app.name}'s rollout of ${JSON.stringify(revision)}`;
    const allow = () => (this.witness.leave = { stable, release: revision, clusters, extra });
    const opened = async () => {
      const found = (await rollouts.openIds())[app.name] ?? (await rollouts.history(app.name, 0, 1))[0]?.id;
      return found !== this.ended.at(-1)?.id && found;
    };

    if (!app.way.guard) {
      if (app.way.by === "manifest") await pipeline.writeManifest(revision);
      allow();
      const source = app.way.by === "tag" ? ` --tag ${revision.tags.web}` : "";
      return people.insist(what, this.typing(`${command}${source} --wait 0`), opened);
    }
    if (app.way.by === "itself") {
      allow();
      await pipeline.push(revision, stable);
      return until(what, opened);
    }
    await pipeline.push(decoyOf(revision, "superseded"));
    await sleep(this.random() * 700);
    await pipeline.push(revision);
    const offer = () => pipeline.offerOf(revision, stable, since);
    await until(`the offer of ${what}`, offer);
    allow();
    const click = (user: string) => this.world.slack.click(user, offer(), /Start/);
    return people.insist(what, app.way.by === "button" ? click : this.typing(`${command} --wait 0`), opened);
  }

  /** Resolves with the record once it is closed. */
  private async steer({ revision, isBroken, waits, finalizes }: Release, id: string, where: string) {
    const { witness, random } = this;
    const reaches = (holds: (rollout: Rollout) => unknown) => async () => {
      const { rollout } = (await this.rollouts.get(id))!;
      return Boolean(holds(rollout)) && rollout;
    };
    const untilItHas = (what: string, holds: (rollout: Rollout) => unknown) =>
      until(`${what} of ${where}`, reaches(holds));
    const hasPods = ({ spec, status }: Rollout) =>
      spec.outcome ?? (isBroken ? witness.hasStartedPods() : status.waiting?.kind === "click");
    if (waits) await untilItHas("the pods", hasPods);
    // It lands around the decision and the end. Only a button is sure not to take it for the release that was meant.
    if (this.app.way.by === "button")
      this.stray = sleep(random() * 2000).then(() => this.pipeline.push(decoyOf(revision, "stray")));
    await sleep(random() * 1500);
    if (finalizes) Object.assign(witness.leave!, { clusters: MEMBERS, mayFinalize: true });
    await this.people.insist(
      `the decision on ${where}`,
      this.typing(finalizes ? "finalize --wait 0" : "abort"),
      reaches(({ spec, status }) => status.phase !== "open" || spec.queue.some(({ kind }) => kind === "finalize")),
    );
    return untilItHas("the end", ({ status }) => status.phase === "closed");
  }

  cards(since?: number) {
    return this.world.slack
      .messages(this.app.channel, since)
      .filter((message) => !message.thread_ts && message.blocks?.[0]?.type === "header");
  }

  deleteCard() {
    const card = this.card();
    if (!card) return false;
    this.deletedCards.push(this.current!.id);
    this.world.slack.deleteMessage(this.app.channel, card.ts);
    return true;
  }

  async archive(done: Promise<unknown>) {
    if (this.archived) return false;
    this.world.slack.archive(this.app.channel, (this.archived = true));
    await done;
    this.world.slack.archive(this.app.channel, (this.archived = false));
    return true;
  }

  async clickBoth() {
    const card = this.card();
    const forward = /Promote|Shift/;
    if (!buttonsOf(card).some((label) => forward.test(label))) return false;
    this.current!.wasPromoted = true;
    this.witness.leave!.clusters = MEMBERS;
    const labels = this.random() < 0.5 ? [forward, /Abort/] : [/Abort/, forward];
    const clicks = await Promise.allSettled(
      labels.map((label) => this.world.slack.click(this.people.next().user, card, label)),
    );
    return clicks.every(({ status }) => status === "fulfilled");
  }

  private card() {
    const { current } = this;
    return current && this.cards(current.since).find((card) => textOf(card).includes(`rollout ${current.id}`));
  }

  private typing(text: string) {
    return (user: string) => this.world.slack.command(user, this.app.channel, text);
  }
}
