// Errors that Slack's reference lists, and that the stand-in gives only when it is told to.
import { expect, it } from "vitest";
import { DEPLOYER, GROUP, LEAD } from "../support/world.js";
import { expectWholeThread, openFastWorld, startCanary } from "./support.js";

it("starts in spite of a rate limit without a 429, and loses no line while the workspace shuts the bot out", async () => {
  const world = await openFastWorld();
  const errors = { card: ["rate_limited"], reply: ["accesslimited", "app_access_restricted"] };
  world.slack.intercept(({ method, args }) => {
    const error = method === "chat.postMessage" && errors[args.thread_ts ? "reply" : "card"].shift();
    return error ? { error } : undefined;
  });
  await startCanary(world);
  await expectWholeThread(world);
  expect(errors).toEqual({ card: [], reply: [] });
});

it("posts a new card when the old one can no longer be edited", async () => {
  const world = await openFastWorld();
  await startCanary(world);
  const { ts } = world.card()!;
  world.slack.intercept(({ method, args }) =>
    method === "chat.update" && args.ts === ts ? { error: "edit_window_closed" } : undefined,
  );
  await world.type("abort");
  await world.ends("aborted");
  expect(world.cards()).toHaveLength(2);
});

it("counts someone whom Slack does not show as an outsider", async () => {
  const world = await openFastWorld({ config: { deployers: [DEPLOYER, GROUP] } });
  world.slack.intercept(({ method }) => (method === "users.info" ? { error: "user_not_visible" } : undefined));
  expect(await world.ask("canary member1 --tag v2", LEAD)).toContain("You are not among");
});
