import { describe, expect, it } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { APP, V1 } from "../support/fleet-objects.js";
import { ship } from "../support/incident.js";
import { probeApp } from "../support/probe-app.js";
import {
  CHANNEL,
  DEPLOYER,
  GROUP,
  GUEST,
  LEAD,
  openWorld,
  OTHER_CHANNEL,
  SECOND,
  STRANGER,
  VIEWER,
  type World,
} from "../support/world.js";
import { clicked, expectAnswers, expectUntouched, prompted, recorded } from "./support.js";

const said = (world: World, channel = CHANNEL) => world.slack.messages(channel).map(textOf).join("\n");

describe("approvals", () => {
  it("come from distinct approvers, by button or typed, never from the author or outsiders", async () => {
    const config = { approvers: [DEPLOYER, SECOND, GROUP], approvals: 2, selfApproval: false };
    const world = await openWorld({ config });
    await world.type("rolling member1 --tag v2");
    const card = await world.offered(/Approve/);
    await expect
      .poll(() => world.slack.pings.map(({ target }) => target))
      .toEqual(expect.arrayContaining([SECOND, GROUP]));
    expect(await clicked(world, card, /Approve/)).toContain("Someone else has to approve");
    expect(await world.ask("approve")).toContain("Someone else has to approve");
    for (const user of [VIEWER, GUEST, STRANGER])
      expect(await clicked(world, card, /Approve/, user)).toContain("not among the `approvers`");
    expect(await recorded(world, "refusal")).toHaveLength(5);

    await expectAnswers(world, { approve: "is counted.", promote: "counted already" }, SECOND);
    expect(await world.ask("promote --emergency --reason now", SECOND)).toContain("Only those listed in `emergency`");
    await world.shows(/1 more approval needed[^]*Approved by <@U0SECOND>/);
    expect(world.pods("member1")).toEqual({ v1: 2 });
    await world.slack.click(LEAD, card, /Approve/);
    expect(textOf(await world.offered(/Promote member2/))).toContain(`<@${LEAD}> clicked Approve`);
    expect(world.pods("member1")).toEqual({ v2: 2 });
    expect(await clicked(world, card, /Approve/, LEAD)).toContain("out of date");
  });

  it("are not given by the author of a replacement that is still waiting for one", async () => {
    const world = await openWorld({ config: { selfApproval: false } });
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    await clicked(world, await prompted(world, "canary member1 --tag v3", SECOND), /Replace/, SECOND);
    await world.offered(/Approve/);
    await world.ask("promote member2", SECOND);
    await world.shows(/approval needed[^]*promote member2`/);
    expect(await world.ask("approve")).toContain("Your approval is counted");
    await world.shows("1 approval needed to promote member2");
    expect(world.pods("member2")).toEqual({ v1: 2 });
  });

  it("expire, and a guest who is listed by id may give one", async () => {
    const world = await openWorld({ config: { approvers: [GUEST, LEAD], approvals: 2, approvalExpiry: "1s" } });
    await world.type("rolling member1 --tag v2");
    await world.offered(/Approve/);
    expect(await world.ask("approve", GUEST)).toContain("is counted");
    await expect.poll(() => world.ask("status"), { interval: 100 }).toContain("1 more approval needed");
    await expect.poll(() => world.ask("status"), { interval: 200 }).toContain("2 approvals needed");
    expect(await world.ask("approve", LEAD)).toContain("is counted");
    await expect.poll(() => world.ask("status"), { interval: 100 }).toContain("1 more approval needed");
    expect(world.pods("member1")).toEqual({ v1: 2 });
  });

  it("of a group are skipped by neither naming it, --wait nor skip, but by an announced emergency", async () => {
    const groups = [{ name: "prod", clusters: ["member3"], approval: true }];
    const world = await openWorld({ config: { groups, approvers: [LEAD], emergency: [SECOND] } });
    await world.type("rolling member1,member2 --tag v2 --wait 0");
    await world.offered(/Promote member3/);
    await world.ask("canary member3 --wait 0");
    await world.shows("for the release to enter group prod");
    await world.ask("skip member3 --reason hurry");
    await world.offered(/Finalize/);
    await world.ask("finalize --wait 0");
    await world.shows("for the release to enter group prod");
    expect(await world.ask("finalize --emergency --reason outage")).toContain("`--emergency` is for the `approvers`");
    expect(world.pods("member3")).toEqual({ v1: 2 });

    await world.ask("finalize --emergency --reason outage", SECOND);
    await world.ends("finalized");
    await expect
      .poll(() => said(world))
      .toContain("declared an emergency, which passes approvals and the freezes now in force: outage");
  });
});

describe("a freeze", () => {
  it("refuses forward steps, lets abort through, and yields to an approver's emergency", async () => {
    const world = await openWorld({
      config: { approvers: [SECOND] },
      otherApps: { other: { channel: OTHER_CHANNEL }, foreign: { channel: OTHER_CHANNEL, deployers: [LEAD] } },
    });
    const early = await world.type("unfreeze", SECOND);
    await expect.poll(() => world.answers(SECOND)).toHaveLength(1);
    expect(await world.ask("freeze --all --for 2h --reason the sale", SECOND)).toBe(
      `Frozen for 2h: ${APP}, other. Not frozen, because you have no role there: foreign.`,
    );
    await early.redeliver();
    await expect.poll(() => said(world, OTHER_CHANNEL)).toContain("froze other for 2h: the sale");
    await expectAnswers(world, {
      "canary member1 --tag v2": /frozen for another .*: the sale/,
      "plan canary member1 --tag v2": "frozen: the sale",
      unfreeze: "only an approver lifts another's freeze",
    });
    await expectUntouched(world);

    await world.type("canary member1,member2 --tag v2 --emergency --reason fix", SECOND);
    await world.shows(/: frozen\n/);
    expect(buttonsOf(world.card())).toEqual(["Abort"]);
    await expect.poll(() => said(world)).toContain("declared an emergency, which passes the freezes now in force: fix");
    await expectAnswers(world, { promote: "is frozen", finalize: "is frozen", "abort member2": "Undoing" });
    expect(await world.ask("unfreeze --all", SECOND)).toContain("other is no longer frozen");
    expect(await world.ask("canary member3")).toContain("queued");
  });

  it("from a window cannot be lifted", async () => {
    const hour = new Date().getUTCHours();
    const window = { from: `0 ${hour} * * *`, until: `0 ${(hour + 2) % 24} * * *`, timeZone: "UTC", reason: "batch" };
    const world = await openWorld({ config: { freezes: [window] } });
    await expectAnswers(world, {
      "rolling all --tag v2": /frozen for another .*: batch/,
      unfreeze: "stays frozen (batch)",
      status: /Frozen until .*: batch/,
    });
    expect(world.cards()).toEqual([]);
  });
});

describe("rollback", () => {
  const small = () => ({ objects: probeApp({ replicas: 2, clusters: ["member1", "member2"] }) });

  async function rollsBack(world: World, act: () => Promise<unknown>) {
    const before = world.cards().length;
    await act();
    await expect.poll(() => world.cards().length).toBe(before + 1);
    await world.ends("rolled back");
  }

  it("names its target, skips what was rolled back, and asks before it overwrites an outside change", async () => {
    const world = await openWorld(small());
    const second = await ship(world, "v2");
    await rollsBack(world, () => world.slack.click(DEPLOYER, second, /Roll back/));
    expect(await world.ask("rollback")).toContain("no earlier release");
    expect(textOf(await prompted(world, "canary all --tag v2"))).toContain("was rolled back in rollout");

    await ship(world, "v3");
    expect(await clicked(world, second, /Roll back/)).toContain("out of date");
    const annotate = (note: string | null) =>
      world.ns.patch("Deployment", APP, { spec: { template: { metadata: { annotations: note && { note } } } } });
    await annotate("by hand");
    await world.shows(/changed outside the bot\nannotations added/);
    expect(await world.ask("rollback")).toContain("was changed outside the bot");
    await annotate(null);
    await world.shows(/changed outside the bot\nannotations removed/);
    expect(await clicked(world, await prompted(world, "rollback"), /Roll back/)).toContain(
      `Rolling back to image \`${V1}\``,
    );
  });

  it("passes a freeze to its end, and lends that to no other release", async () => {
    const world = await openWorld(small());
    await ship(world, "v2");
    await world.ask("freeze --reason incident");
    await rollsBack(world, async () => {
      await world.ask("rollback member1");
      await world.shows("rolled back in 1 of 2 clusters");
      const other = await prompted(world, "rolling all --tag v3");
      expect([textOf(other), buttonsOf(other)]).toEqual([expect.stringContaining("A rollback of"), []]);
      expect(await world.ask("finalize --wait 0")).toContain("First member2");
    });
    expect(world.pods("member2")).toEqual({ v1: 1 });
  });
});
