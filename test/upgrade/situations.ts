// Where an upgrade may find the released bot, and how people go on from there.
import { createServer } from "node:http";
import { expect } from "vitest";
import { buttonsOf, type Message, textOf } from "../../src/sandbox/slack/index.js";
import { clicked, prompted } from "../commands/support.js";
import { CANARY, liftPace, openFastWorld, STABLE } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { API_ENV, idOf } from "../support/incident.js";
import { probeApp } from "../support/probe-app.js";
import { listen } from "../support/servers.js";
import { CHANNEL, DEPLOYER, LEAD, MEMBERS, SECOND, type World, type WorldOptions } from "../support/world.js";
import { openWorkload } from "../workloads/world.js";

export interface Situation {
  /** Also names its fixture. */
  name: string;
  behaviour: string;
  /** The app and its configuration, with no bot. */
  open(): Promise<World>;
  /** Brings the released bot there. `port` is that of its API for CI. */
  reach(world: World, port: number): Promise<unknown>;
  /** The bot is killed at its first write in this phase, which takes the stand-in. Otherwise it is stopped at rest. */
  killedIn?: string;
  /** Part of the released bot's record of the open rollout, as proof that it got there. */
  record: object | null;
  /** In each member, at the upgrade. */
  pods: unknown;
  /** `drawn` is the channel as the released bot left it. */
  goOn(world: World, drawn: Message[]): Promise<unknown>;
  end: object[];
  /** How many pods each member starts from the upgrade to the end. */
  starts: number[];
}

const everywhere = (pods: object) => MEMBERS.map(() => pods);
const NEW = everywhere({ v2: 2 });
const FIRST_IS_NEW = [{ v2: 2 }, { v1: 2 }, { v1: 2 }];
const FIRST_IS_HALF = [{ v1: 1, v2: 1 }, { v1: 2 }, { v1: 2 }];
const GROUPS = [
  { name: "staging", clusters: ["member1"], approval: false },
  { name: "prod", clusters: ["member2", "member3"], approval: true },
];
const image = (tag: string) => `registry.example/shop/http-probe:${tag}`;
const release = (tag: string) => ({ template: { spec: { containers: [{ image: image(tag) }] } } });

const app =
  (options: WorldOptions = {}) =>
  () =>
    openFastWorld({ ...options, noBot: true });

const runs = (world: World, pods: unknown) => expect.poll(world.fleetPods).toEqual(pods);

/** The last message that had this button, as it was then. */
const withButton = (drawn: Message[], label: RegExp) =>
  drawn.findLast((message) => buttonsOf(message).some((button) => label.test(button)));

const clickOld = (world: World, drawn: Message[], label: RegExp, user = DEPLOYER) =>
  world.slack.click(user, withButton(drawn, label), label);

async function typeUntil(world: World, command: string, button: RegExp) {
  await world.type(command);
  await world.offered(button);
}

async function finalize(world: World) {
  await world.type("finalize --wait 0");
  await world.ends("finalized");
}

async function finalizeEverywhere(world: World, tag = "v2") {
  await typeUntil(world, `rolling all --wait 0 --tag ${tag}`, /Finalize/);
  await world.type("finalize");
}

async function ship(world: World, tag: string) {
  await finalizeEverywhere(world, tag);
  await world.ends("finalized");
}

async function replaceCanary(world: World, user: string) {
  await typeUntil(world, "canary member1 --tag v2", /Promote member1/);
  await world.slack.click(user, await prompted(world, "canary member1 --tag v3", user), /Replace/);
}

async function abortWave(world: World) {
  await typeUntil(world, "wave member1 50,100 --tag v2", /to 100%/);
  await world.type("abort");
}

const setTemplate = (world: World, tag: string) =>
  world.ns.patch("Deployment", APP, [
    { op: "replace", path: "/spec/template/spec/containers/0/image", value: image(tag) },
  ]);

const strategies: Situation[] = [
  {
    name: "canary",
    behaviour: "a canary is promoted and finalized",
    open: app(),
    reach: (world) => typeUntil(world, "canary member1 --tag v2", /Promote member1/),
    record: { phase: "open", clusters: { member1: { stage: { kind: "canary", replicas: 1 } } } },
    pods: CANARY,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Promote member1/);
      await world.offered(/Promote member2/);
      await runs(world, FIRST_IS_NEW);
      await finalize(world);
    },
    end: NEW,
    starts: [2, 2, 2],
  },
  {
    name: "canary-any",
    behaviour: "a canary is promoted in the cluster that the scheduler picked",
    open: app(),
    reach: (world) => typeUntil(world, "canary any --tag v2", /Promote member/),
    record: { phase: "open", queue: [], lastDecision: { text: expect.stringContaining("canary any") } },
    pods: expect.arrayContaining([{ v1: 2, v2: 1 }, { v1: 2 }]),
    async goOn(world, drawn) {
      const promoted = world.fleetPods().map(({ v2 }) => (v2 ? { v2: 2 } : { v1: 2 }));
      await clickOld(world, drawn, /Promote member/);
      await runs(world, promoted);
      await finalize(world);
    },
    end: NEW,
    starts: [2, 2, 2],
  },
  {
    name: "rolling",
    behaviour: "a rolling update is aborted",
    open: app(),
    reach: (world) => typeUntil(world, "rolling member1 --tag v2", /Promote member2/),
    record: { phase: "open", clusters: { member1: { stage: { kind: "promoted" } } } },
    pods: FIRST_IS_NEW,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Abort/);
      await world.ends("aborted");
    },
    end: STABLE,
    starts: [2, 0, 0],
  },
  {
    name: "wave",
    behaviour: "a wave takes its later steps",
    open: app({ objects: probeApp({ replicas: 4, clusters: ["member1"] }) }),
    async reach(world) {
      await world.type("wave member1 25,50,75,100 --tag v2");
      await world.click(/to 50%/);
      await world.offered(/to 75%/);
    },
    record: { phase: "open", clusters: { member1: { stage: { kind: "shifted", percent: 50 } } } },
    pods: [{ v1: 2, v2: 2 }, {}, {}],
    async goOn(world, drawn) {
      await clickOld(world, drawn, /to 75%/);
      await world.offered(/to 100%/);
      expect(world.pods("member1")).toEqual({ v1: 1, v2: 3 });
      await world.click(/to 100%/);
      await world.click(/Finalize/);
      await world.ends("finalized");
    },
    end: [{ v2: 4 }, {}, {}],
    // One more in the copy, and then the workload's own four.
    starts: [5, 0, 0],
  },
  {
    name: "wait",
    behaviour: "steps that `--wait` queued keep soaking, and can be paused and resumed",
    open: app(),
    async reach(world) {
      await world.type("wave member1 50,100 --wait 10m --tag v2");
      await world.shows(/: soaking/);
    },
    record: { waiting: { kind: "soak" }, queue: [{ to: { percent: 100 }, unasked: true, wait: 600_000 }] },
    pods: FIRST_IS_HALF,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Pause/);
      await world.click(/Resume/);
      await world.shows(/: soaking/);
      expect(world.fleetPods()).toEqual(FIRST_IS_HALF);
      await clickOld(world, drawn, /Abort/);
      await world.ends("aborted");
    },
    end: STABLE,
    starts: [1, 0, 0],
  },
  {
    name: "wait-paused",
    behaviour: "a step that `--wait` queued is taken unasked once the pause is lifted",
    open: app(),
    async reach(world) {
      await world.type("wave member1 50,100 --wait 5s --tag v2");
      await world.shows(/: soaking/);
      await typeUntil(world, "pause", /Resume/);
    },
    record: { paused: { by: DEPLOYER }, queue: [{ to: { percent: 100 }, unasked: true, wait: 5000 }] },
    pods: FIRST_IS_HALF,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Resume/);
      await runs(world, FIRST_IS_NEW);
      await clickOld(world, drawn, /Abort/);
      await world.ends("aborted");
    },
    end: STABLE,
    starts: [3, 0, 0],
  },
  {
    name: "across-fleet",
    behaviour: "a wave across the fleet still counts the pods of all clusters together",
    open: app(),
    reach: (world) => typeUntil(world, "wave all 30,60,100 --across-fleet --tag v2", /to 60%/),
    record: { clusters: { member1: { stage: { kind: "shifted", percent: 30, across: MEMBERS } } } },
    pods: [{ v1: 1, v2: 1 }, { v1: 1, v2: 1 }, { v1: 2 }],
    async goOn(world, drawn) {
      await clickOld(world, drawn, /to 60%/);
      await world.offered(/to 100%/);
      expect(world.fleetPods()).toEqual([{ v2: 2 }, { v1: 1, v2: 1 }, { v1: 1, v2: 1 }]);
      await world.click(/Abort/);
      await world.ends("aborted");
    },
    end: STABLE,
    starts: [3, 1, 2],
  },
  {
    name: "partition",
    behaviour: "a StatefulSet that is split by a partition takes its next step",
    async open() {
      const world = await openWorkload("StatefulSet", { noBot: true, slack: { rateLimits: false } });
      liftPace(world.redis, ["slack:update", `slack:post:${CHANNEL}`]);
      return world;
    },
    reach: (world) => typeUntil(world, "wave member1 50,75,100 --tag v2", /to 75%/),
    record: { clusters: { member1: { base: { partition: 2 } } } },
    pods: [{ v1: 2, v2: 2 }, { v1: 4 }, {}],
    async goOn(world, drawn) {
      await clickOld(world, drawn, /to 75%/);
      await world.offered(/to 100%/);
      expect(world.pods("member1")).toEqual({ v1: 1, v2: 3 });
      await finalize(world);
    },
    end: [{ v2: 4 }, { v2: 4 }, {}],
    starts: [2, 4, 0],
  },
  {
    name: "checks",
    behaviour: "a canary with check results is promoted, and its checks are still shown",
    async open() {
      const http = await listen(createServer((_, response) => response.end()));
      return app({ config: { checks: [{ name: "front page", http }] } })();
    },
    reach: (world) => typeUntil(world, "canary member1 --tag v2", /Promote member1/),
    record: { clusters: { member1: { checks: { results: [{ name: "front page", verdict: "pass" }] } } } },
    pods: CANARY,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Promote member1/);
      expect(textOf(await world.offered(/Promote member2/))).toContain("front page");
      await finalize(world);
    },
    end: NEW,
    starts: [2, 2, 2],
  },
];

const holds: Situation[] = [
  {
    name: "approval",
    behaviour: "an approval that was given counts, and the next lets the queued clusters go on",
    open: app({ config: { approvers: [LEAD, SECOND], approvals: 2, groups: GROUPS } }),
    async reach(world) {
      await typeUntil(world, "rolling all --wait 0 --tag v2", /Approve/);
      await world.ask("approve", SECOND);
      await world.shows("1 more approval needed");
    },
    record: { waiting: { kind: "approval" }, queue: [{ approvals: [{ by: SECOND }] }] },
    pods: FIRST_IS_NEW,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Approve/, LEAD);
      await world.offered(/Finalize/);
      expect(world.fleetPods()).toEqual(NEW);
      await world.click(/Abort/);
      await world.ends("aborted");
    },
    end: STABLE,
    starts: [2, 4, 4],
  },
  {
    name: "emergency",
    behaviour: "an emergency still passes the freeze that it was declared in",
    open: app({ config: { approvers: [DEPLOYER, LEAD], selfApproval: false, groups: GROUPS } }),
    async reach(world) {
      await world.ask("freeze --reason the sale", SECOND);
      await typeUntil(world, "rolling all --wait 0 --tag v2 --emergency --reason outage", /Approve/);
    },
    record: { waiting: { kind: "approval" }, queue: [{ passes: { freeze: true, approvals: false } }] },
    pods: FIRST_IS_NEW,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Approve/, LEAD);
      await runs(world, NEW);
      await clickOld(world, drawn, /Abort/);
      await world.ends("aborted");
    },
    end: STABLE,
    starts: [2, 4, 4],
  },
  {
    name: "paused",
    behaviour: "a person's pause holds until it is resumed",
    open: app(),
    async reach(world) {
      await typeUntil(world, "rolling member1 --tag v2", /Promote member2/);
      await typeUntil(world, "pause", /Resume/);
    },
    record: { paused: { by: DEPLOYER } },
    pods: FIRST_IS_NEW,
    async goOn(world, drawn) {
      expect(await world.ask("finalize")).toContain("paused");
      await clickOld(world, drawn, /Resume/);
      await world.offered(/Promote member2/);
      await finalize(world);
    },
    end: NEW,
    starts: [0, 2, 2],
  },
  {
    name: "failed",
    behaviour: "a rollout that paused after a failure keeps its cause, and is aborted",
    open: app({ config: { onFailure: "pause" } }),
    reach: (world) => typeUntil(world, "canary member1 --tag v2-missing", /Retry/),
    record: { paused: {}, clusters: { member1: { failure: { reason: expect.stringMatching(/ImagePull/) } } } },
    pods: [{ v1: 2, "v2-missing unready": 1 }, { v1: 2 }, { v1: 2 }],
    async goOn(world, drawn) {
      expect(await world.ask("status")).toMatch(/paused by the bot[^]*ImagePull/);
      await clickOld(world, drawn, /Abort/);
      await world.ends("aborted");
    },
    end: STABLE,
    starts: [0, 0, 0],
  },
  {
    name: "skipped",
    behaviour: "a skipped cluster stays out until the template brings it the release",
    open: app(),
    async reach(world) {
      await typeUntil(world, "rolling member1 --tag v2", /Promote member2/);
      await typeUntil(world, "skip member2 --reason maintenance", /Promote member3/);
    },
    record: { clusters: { member2: { skipped: expect.stringContaining("maintenance") } } },
    pods: FIRST_IS_NEW,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Promote member3/);
      await runs(world, [{ v2: 2 }, { v1: 2 }, { v2: 2 }]);
      await finalize(world);
      await world.shows("member2 was skipped");
    },
    end: NEW,
    starts: [0, 2, 2],
  },
  {
    name: "replaced",
    behaviour: "the release that replaced another is the one that is promoted",
    open: app(),
    async reach(world) {
      await replaceCanary(world, DEPLOYER);
      await world.shows(/: healthy[^]*`v3`/);
    },
    record: { queue: [], releases: [release("v2"), release("v3")] },
    pods: [{ v1: 2, v3: 1 }, { v1: 2 }, { v1: 2 }],
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Promote member1/);
      await world.offered(/Promote member2/);
      await finalize(world);
    },
    end: everywhere({ v3: 2 }),
    starts: [2, 2, 2],
  },
  {
    name: "replacement-queued",
    behaviour: "a replacement waits for its approval, which its author cannot give",
    open: app({ config: { selfApproval: false } }),
    async reach(world) {
      await replaceCanary(world, SECOND);
      await world.offered(/Approve/);
    },
    record: {
      waiting: { kind: "approval" },
      releases: [release("v2")],
      queue: expect.arrayContaining([expect.objectContaining({ kind: "replace", by: SECOND })]),
    },
    pods: CANARY,
    async goOn(world, drawn) {
      const answer = await clicked(world, withButton(drawn, /Approve/), /Approve/, SECOND);
      expect(answer).toContain("Someone else has to approve");
      await clickOld(world, drawn, /Approve/);
      await runs(world, [{ v1: 2, v3: 1 }, { v1: 2 }, { v1: 2 }]);
      await world.click(/Abort/);
      await world.ends("aborted");
    },
    end: STABLE,
    starts: [1, 0, 0],
  },
  {
    name: "drift",
    behaviour: "someone else's change of the template stays hidden until an abort lets it through",
    open: app(),
    async reach(world) {
      await typeUntil(world, "rolling member1 --tag v2", /Promote member2/);
      await setTemplate(world, "v9");
      await world.shows(/: paused/);
    },
    record: { paused: { drift: [{ to: image("v9") }] } },
    pods: [{ v2: 2 }, { v9: 2 }, { v9: 2 }],
    async goOn(world, drawn) {
      expect(await world.ask("finalize")).toContain("paused");
      await clickOld(world, drawn, /Abort/);
      await world.ends("aborted");
    },
    end: everywhere({ v9: 2 }),
    starts: [2, 0, 0],
  },
  {
    name: "awaiting-git",
    behaviour: "a rollout that waits for Git completes with the commit",
    open() {
      const objects = probeApp();
      objects[0].metadata.annotations = { "argocd.argoproj.io/tracking-id": `shop:apps/Deployment:shop/${APP}` };
      return app({ objects })();
    },
    async reach(world) {
      await finalizeEverywhere(world);
      await world.shows(/waiting for Git/);
    },
    record: { phase: "open", awaitsGit: true },
    pods: NEW,
    async goOn(world) {
      expect(await world.ask("status")).toContain("waiting for Git");
      expect(await world.ns.get("Deployment", APP)).toMatchObject({ spec: release("v1") });
      await setTemplate(world, "v2");
      await world.ends("finalized");
    },
    end: NEW,
    starts: [0, 0, 0],
  },
  {
    name: "rollback",
    behaviour: "a rollback of one cluster goes on to the others",
    open: app(),
    async reach(world) {
      await ship(world, "v2");
      await typeUntil(world, "rollback member1", /Promote member2/);
    },
    record: { phase: "open", rollbackOf: expect.any(String) },
    pods: [{ v1: 2 }, { v2: 2 }, { v2: 2 }],
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Promote member2/);
      await runs(world, [{ v1: 2 }, { v1: 2 }, { v2: 2 }]);
      await world.type("rollback");
      await world.ends("rolled back");
    },
    end: STABLE,
    starts: [0, 2, 2],
  },
];

const endsFinalized = {
  async goOn(world: World) {
    await world.ends("finalized");
    expect(await world.ns.get("Deployment", APP)).toMatchObject({ spec: release("v2") });
  },
  end: NEW,
};
const endsAborted = { goOn: (world: World) => world.ends("aborted"), end: STABLE };

const phases: Situation[] = [
  {
    name: "committing",
    behaviour: "a finalize that has yet to write the template ends by itself",
    open: app(),
    reach: (world) => finalizeEverywhere(world),
    killedIn: "committing",
    record: { phase: "committing" },
    pods: NEW,
    ...endsFinalized,
    starts: [0, 0, 0],
  },
  {
    name: "settling-finalized",
    behaviour: "a finalized wave hands its pods back to the workload",
    open: app(),
    async reach(world) {
      await typeUntil(world, "wave all 50,100 --wait 0 --tag v2", /Finalize/);
      await world.type("finalize");
    },
    killedIn: "settling",
    record: { phase: "settling", outcome: { kind: "finalized" } },
    pods: NEW,
    ...endsFinalized,
    // The last step was taken in place, so the copy has only the pod of the first.
    starts: [1, 1, 1],
  },
  {
    name: "settling-aborted",
    behaviour: "an aborted wave brings the old pods back",
    open: app(),
    reach: abortWave,
    killedIn: "settling",
    record: { phase: "settling", outcome: { kind: "aborted", by: DEPLOYER } },
    pods: FIRST_IS_HALF,
    ...endsAborted,
    starts: [1, 0, 0],
  },
  {
    name: "releasing",
    behaviour: "a rollout that is dropping its tokens ends without a restart",
    open: app(),
    reach: (world) => finalizeEverywhere(world),
    killedIn: "releasing",
    record: { phase: "releasing", outcome: { kind: "finalized" } },
    pods: NEW,
    ...endsFinalized,
    starts: [0, 0, 0],
  },
  {
    name: "removing",
    behaviour: "a rollout that is removing its objects leaves none",
    open: app(),
    reach: abortWave,
    killedIn: "removing",
    record: { phase: "removing", outcome: { kind: "aborted" } },
    pods: STABLE,
    ...endsAborted,
    starts: [0, 0, 0],
  },
];

const ended: Situation[] = [
  {
    name: "finalized",
    behaviour: "a finalized release is rolled back from its card",
    open: app(),
    reach: (world) => ship(world, "v2"),
    record: null,
    pods: NEW,
    async goOn(world, drawn) {
      await clickOld(world, drawn, /Roll back/);
      await world.ends("rolled back");
    },
    end: STABLE,
    starts: [2, 2, 2],
  },
  {
    name: "history",
    behaviour: "endings are listed, a freeze holds, a staged release starts, and `rollback` finds the earlier release",
    open: app({ env: API_ENV }),
    async reach(world, port) {
      await ship(world, "v2");
      await ship(world, "v3");
      await typeUntil(world, "canary member1 --tag v4", /Promote member1/);
      await world.type("abort --reason too slow");
      await world.ends("aborted");
      await fetch(`http://127.0.0.1:${port}/api/v1/stage`, {
        method: "POST",
        headers: { authorization: `Bearer ${API_ENV.ROLLOUT_API_TOKEN_CI}`, connection: "close" },
        body: JSON.stringify({ app: APP, tag: "v5" }),
      });
      await world.until(() => expect(withButton(world.slack.messages(CHANNEL), /Start a canary/)).toBeDefined());
      await world.ask("freeze --for 2h --reason the sale", SECOND);
    },
    record: null,
    pods: everywhere({ v3: 2 }),
    async goOn(world, drawn) {
      const history = await world.ask("history");
      expect(history).toMatch(/aborted[^]*`v3` → `v4`[^]*finalized[^]*`v2` → `v3`[^]*finalized[^]*`v1` → `v2`/);
      expect(history).toContain("too slow");
      for (const card of world.cards()) expect(history).toContain(idOf(textOf(card)));

      const start = /Start a canary in member1/;
      expect(await clicked(world, withButton(drawn, start), start)).toMatch(/frozen for another .*: the sale/);
      await world.ask("unfreeze", SECOND);
      await clickOld(world, drawn, start);
      await world.offered(/Promote member1/);
      expect(world.pods("member1")).toEqual({ v3: 2, v5: 1 });
      await world.click(/Abort/);
      await world.ends("aborted");

      await world.type("rollback");
      await world.ends("rolled back");
    },
    end: NEW,
    starts: [3, 2, 2],
  },
];

export const SITUATIONS = [...strategies, ...holds, ...phases, ...ended];
