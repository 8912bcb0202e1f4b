import { expect, it } from "vitest";
import { textOf } from "../../src/sandbox/slack/index.js";
import { openFollower } from "../support/follows.js";
import { notice } from "../support/guard.js";
import { idOf } from "../support/incident.js";
import { DEPLOYER } from "../support/world.js";

it("an app takes what the one in another context has finalized, until that rolls it back", async () => {
  const world = await openFollower();
  const running = () => world.ns.pods("member1").map(({ image, env }) => [image.split(":").at(-1), env.ROLLOUT_LABEL]);
  expect(await world.ask("start --tag v2")).toMatch(/has not finalized `.*:v2`\. staging must run it first/);

  const finalized = await world.inStaging("start --tag v2 --env ROLLOUT_LABEL=staging");
  const offer = await notice(world, /staging has finalized[^]*:v2`/);
  const id = idOf(textOf(finalized));
  expect(textOf(offer)).toMatch(
    new RegExp(`<http[^|]*${finalized.ts.replace(".", "")}[^|]*\\|Rollout ${id} of staging>`),
  );
  await world.slack.click(DEPLOYER, offer, /Start/);
  expect(await world.ends("finalized")).toContain(`from staging, finalized in rollout ${id}`);
  await expect.poll(running).toEqual([["v2", "v1"]]);

  await world.inStaging("start --tag v3");
  const withdrawn = await notice(world, /staging has finalized[^]*:v3`/);
  await world.inStaging("rollback");
  await notice(world, /staging has rolled back `.*:v3` in rollout \w+, so the offer to .* is withdrawn/);
  const answer = await world.answerTo(DEPLOYER, () => world.slack.click(DEPLOYER, withdrawn, /Start/));
  expect(textOf(answer)).toContain("no longer on offer");
  expect(await world.ask("start --tag v3")).toContain("which has rolled back");
  expect([world.cards().length, running()]).toEqual([1, [["v2", "v1"]]]);
});
