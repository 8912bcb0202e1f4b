import { describe, expect, it } from "vitest";
import { messageBlocks } from "../../src/sandbox/slack/blocks.js";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { card } from "../../src/slack/views/card.js";
import { APP, cardStates, fiveWorkloads, NOW } from "./card-states.js";

const draw = (rollout: any): any => card(rollout, APP, NOW);

describe("the card", () => {
  it.each([3, 100, 2000])("is within Slack's limits in every state for %i clusters", (size) => {
    for (const [state, rollout] of Object.entries(cardStates(size))) {
      expect(messageBlocks.safeParse(draw(rollout).blocks).error?.message, state).toBeUndefined();
    }
  });

  it("says where the rollout stands and offers only what applies", () => {
    const shown = Object.values(cardStates(3)).map((rollout) => [
      draw(rollout).text.split(": ")[1],
      buttonsOf(draw(rollout)).join(", "),
    ]);
    expect(shown).toEqual([
      ["starting canary", "Pause, Abort"],
      ["healthy at canary", "Promote member1, Finalize, Abort"],
      ["healthy at 50%", "Shift member1, member2, member3 to 100%, Finalize, Abort"],
      ["updating pods", "Pause, Abort"],
      ["soaking", "Pause, Abort"],
      ["needs approval", "Approve, Pause, Abort"],
      ["frozen", "Pause, Abort"],
      ["pods not ready", "Show logs, Pause, Abort"],
      ["needs a decision", "Skip member2, Pause, Abort"],
      ["needs a decision", "Skip member1, Abort"],
      ["paused", "Resume, Abort"],
      ["paused by the bot", "Retry, Skip member2, Show logs, Abort"],
      ["paused by the bot", "Abort"],
      ["failed, undoing", ""],
      ["failed and was undone", ""],
      ["waiting for Git", "Abort"],
      ["finalized", "Roll back"],
      ["aborted", ""],
    ]);
  });

  it("folds a large fleet, with the troubled cluster first", () => {
    const rows = textOf(draw(cardStates(100).ailing))
      .split("\n")
      .filter((line) => /^\S+ \*/.test(line));
    expect(rows).toEqual([
      "🟡 *member2*  ◐○○○○○○  updating · 1 not ready, 6 old",
      "⏳ *24 clusters*  ●●●◐○○○○○○  updating · 48 new, 24 not ready, 96 old",
      "✅ *member1*  ●●●●●●  updated · 6 new",
      "⚪️ *74 clusters*  ○○○○○○○○○○  old version",
    ]);
  });

  it("gives each of several workloads one line, however many clusters there are", () => {
    const message = draw(fiveWorkloads(100));
    expect(messageBlocks.safeParse(message.blocks).error?.message).toBeUndefined();
    expect(textOf(message)).toContain("image `1.41.0` → `1.42.0` (web, worker, search, report)");
    expect(textOf(message)).toContain(
      [
        "*web*  31 new, 13 not ready, 272 old",
        "*worker*  20 new, 12 not ready, 184 old",
        "*search* (StatefulSet)  5 new, 95 old",
        "*report* (CronJob)  updated in 26 of 100 clusters",
        "Unchanged: agent",
      ].join("\n"),
    );
  });

  it("draws no pods for a cluster that cannot be heard", () => {
    expect(textOf(draw(cardStates(3).unreachable))).toContain("🔌 *member2*  unreachable\n");
  });

  it("carries the app's links", () => {
    expect(textOf(draw(cardStates(3).canary))).toContain("<https://grafana.example/d/shop|Dashboard>");
  });

  it("keeps text from people and pods as text, however long", () => {
    const hostile = "<!channel> <https://evil.example|click> `&".repeat(500);
    const rollout = cardStates(20).failedAndPaused!;
    rollout.spec.releases[0].changes = Array.from({ length: 200 }, () => ({
      field: hostile,
      from: hostile,
      to: hostile,
    }));
    Object.assign(rollout.status, {
      waiting: { kind: "person", code: "Message", text: hostile },
      lastDecision: { text: hostile, by: "U0DEPLOYER", at: NOW },
    });
    for (const cluster of rollout.status.summary)
      cluster.note = { code: "Message", text: `${cluster.name} ${hostile}` };

    const message = draw(rollout);
    expect(messageBlocks.safeParse(message.blocks).error?.message).toBeUndefined();
    expect(textOf(message)).toContain("&lt;!channel&gt;");
    expect(textOf(message)).not.toMatch(/<!channel|<https:\/\/evil/);
  });
});
