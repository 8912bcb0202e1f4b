import { expect, it } from "vitest";
import { checkCards } from "../../src/cli/doctor/test-card.js";
import { buttonsOf, startSlackSandbox, textOf } from "../../src/sandbox/slack/index.js";
import { CHANNEL, CLOSED_CHANNEL, openWorld, OTHER_CHANNEL } from "../support/world.js";
import { cli } from "./support.js";

it("posts one test card in each app's channel or in the named one, and none unless it is asked to", async () => {
  const { env, slack } = await openWorld({ noBot: true, otherApps: { second: { workload: "deployment/second" } } });
  const doctor = async (...args: string[]) => (await cli(["doctor", ...args], { env }).done).output;
  expect(await doctor()).toContain(`The bot is in channel ${CHANNEL}`);
  expect(slack.calls.filter(({ method }) => method.startsWith("chat."))).toEqual([]);

  expect(await doctor("--test-card")).toMatch(
    /ok +The bot posted, .* in C0DEPLOYS, and found both messages again: http/,
  );
  const [card, ...others] = slack.messages(CHANNEL);
  expect([textOf(card!), buttonsOf(card), others]).toEqual([expect.stringContaining("Posted and edited"), [], []]);
  expect(slack.thread(CHANNEL, card!.ts)).toHaveLength(1);
  expect(slack.pings).toEqual([]);

  await doctor("--test-card", OTHER_CHANNEL);
  expect([CHANNEL, OTHER_CHANNEL].map((channel) => slack.messages(channel).length)).toEqual([1, 1]);
});

it("names the step that a workspace refuses, waits out a rate limit, and goes on to the next channel", async () => {
  const channels = [CHANNEL, CLOSED_CHANNEL].map((id) => ({ id, name: id, botIsMember: id === CHANNEL }));
  const slack = await startSlackSandbox({ users: [], channels, rateLimits: false });
  const check = async (ids: string[], interceptor: Parameters<typeof slack.intercept>[0] = () => undefined) => {
    const stop = slack.intercept(interceptor);
    const lines = [];
    for await (const { level, text } of checkCards(
      { SLACK_BOT_TOKEN: slack.botToken, SLACK_API_URL: slack.apiUrl },
      ids,
    ))
      lines.push(`${level} ${text}`);
    stop();
    return lines.join("\n");
  };
  const refusing = (name: string, error: string) =>
    check([CHANNEL], ({ method }) => (method === name ? { error } : undefined));
  try {
    expect(await check([CLOSED_CHANNEL, CHANNEL])).toMatch(/^fault .*post a card in C0CLOSED: not_in_channel.\nok /);
    expect(await refusing("chat.update", "edit_window_closed")).toMatch(/^fault .*edit its card.*edit_window_closed/);
    expect(await refusing("conversations.history", "missing_scope")).toMatch(/^fault .*find its card.*missing_scope/);
    expect(await refusing("conversations.replies", "missing_scope")).toMatch(/^warning .*cannot find its reply/);
    expect(await check([CHANNEL], ({ args }) => void Reflect.deleteProperty(args, "metadata"))).toMatch(
      /^fault .*no message with its/,
    );
    let calls = 0;
    expect(await check([CHANNEL], () => (calls++ === 0 ? { status: 429 } : undefined))).toMatch(/^ok /);
    await expect(check(["#deploys"])).rejects.toThrow("expected a channel id");
    expect(slack.violations).toEqual([]);
  } finally {
    await slack.close();
  }
});
