import type { AddressInfo } from "node:net";
import { App, LogLevel } from "@slack/bolt";
import { WebClient } from "@slack/web-api";
import { describe, expect, onTestFinished, test } from "vitest";
import { buttonsOf, startSlackSandbox, textOf } from "../../src/sandbox/slack/index.js";

const plain = (text: string) => ({ type: "plain_text" as const, text });
const section = (text: string) => ({ type: "section", text: { type: "mrkdwn", text } });
const button = (text: string, value = "1") => ({ type: "button", action_id: "go", text: plain(text), value });
const actions = (...elements: object[]) => ({ type: "actions", elements });
const form = {
  type: "modal" as const,
  callback_id: "form",
  title: plain("Release"),
  submit: plain("Start"),
  blocks: [
    { type: "input", block_id: "tag", label: plain("Tag"), element: { type: "plain_text_input", action_id: "v" } },
  ],
};

async function workspace(options: Partial<Parameters<typeof startSlackSandbox>[0]> = {}) {
  const slack = await startSlackSandbox({
    users: [
      { id: "U1", name: "deployer" },
      { id: "U2", name: "guest", guest: true },
      { id: "U3", name: "outsider", teamId: "T0OTHER" },
    ],
    userGroups: { S1: ["U1"] },
    channels: [
      { id: "C1", name: "deploys", botIsMember: true },
      { id: "C2", name: "random", botIsMember: false },
      { id: "C3", name: "staging", botIsMember: true },
    ],
    ...options,
  });
  onTestFinished(() => slack.close());
  const client = (token: string) =>
    new WebClient(token, {
      slackApiUrl: slack.apiUrl,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      logLevel: LogLevel.ERROR,
    });
  const web = client(slack.botToken);
  const post = (args: object = {}) => web.chat.postMessage({ channel: "C1", text: "hello", ...args });
  return { slack, client, web, post };
}

async function connect(slack: Awaited<ReturnType<typeof startSlackSandbox>>, transport = "socket") {
  const app = new App({
    token: slack.botToken,
    clientOptions: { slackApiUrl: slack.apiUrl },
    logLevel: LogLevel.ERROR,
    deferInitialization: true,
    ...(transport === "socket"
      ? { socketMode: true, appToken: slack.appToken }
      : { signingSecret: slack.signingSecret }),
  });
  await app.init();
  if (transport === "socket") await app.start();
  else {
    const server = await app.start({ port: 0, host: "127.0.0.1" });
    slack.deliverTo(`http://127.0.0.1:${(server.address() as AddressInfo).port}/slack/events`);
  }
  onTestFinished(() => app.stop().then(() => {}));
  return app;
}

describe.each(["socket", "http"])("a Bolt app over %s", (transport) => {
  test("gets a command escaped as Slack escapes it, and answers the sender alone", async () => {
    const { slack } = await workspace();
    (await connect(slack, transport)).command("/rollout", ({ ack, command }) => ack(`got ${command.text}`));
    await slack.command("U1", "C2", "a <b> & c");
    expect(slack.ephemerals("U1").map(textOf)).toEqual(["got a &lt;b&gt; &amp; c"]);
    expect(slack.ephemerals("U2")).toEqual([]);
    await expect(slack.command("U3", "C1", "help")).rejects.toThrow(/organisation/);
  });

  test("gets a stale click with the value that was drawn, and again when it is redelivered", async () => {
    const { slack, web, post } = await workspace();
    const seen: unknown[] = [];
    (await connect(slack, transport)).action("go", async ({ ack, action, body }) => {
      seen.push([body.user, action]);
      await ack();
    });
    const { ts } = await post({ blocks: [actions(button("Promote", "step 1"))] });
    const [stale] = slack.messages("C1");
    await web.chat.update({ channel: "C1", ts: ts!, text: "done" });
    expect(buttonsOf(slack.messages("C1")[0])).toEqual([]);
    await (await slack.click("U3", stale, /Prom/)).redeliver();
    expect(seen[0]).toMatchObject([{ team_id: "T0OTHER" }, { value: "step 1" }]);
    expect(seen[1]).toEqual(seen[0]);
  });

  test("opens a form, rejects a value and accepts the next", async () => {
    const { slack } = await workspace();
    const app = await connect(slack, transport);
    app.command("/rollout", async ({ ack, client, command }) => {
      await client.views.open({ trigger_id: command.trigger_id, view: form });
      await ack();
    });
    app.view("form", ({ ack, view }) =>
      view.state.values.tag?.v?.value === "latest" ? ack({ response_action: "errors", errors: { tag: "No" } }) : ack(),
    );
    await slack.command("U1", "C1", "");
    expect((await slack.submit("U1")).errors?.tag).toMatch(/required/);
    expect((await slack.submit("U1", { tag: "latest" })).errors).toEqual({ tag: "No" });
    expect((await slack.submit("U1", { tag: "v2" })).errors).toBeUndefined();
    expect(slack.modal("U1")).toBeUndefined();
    expect(slack.violations).toEqual([]);
  });

  test("publishes a home whose buttons work", async () => {
    const { slack } = await workspace();
    const app = await connect(slack, transport);
    app.event("app_home_opened", async ({ client, event }) => {
      await client.views.publish({ user_id: event.user, view: { type: "home", blocks: [actions(button("Go"))] } });
    });
    app.action("go", ({ ack }) => ack());
    await slack.openHome("U1");
    await expect.poll(() => buttonsOf(slack.home("U1"))).toEqual(["Go"]);
    expect((await slack.click("U1", slack.home("U1"), "Go")).ackMs).toBeLessThan(3000);
  });
});

describe("interactions", () => {
  test("a command that is not acknowledged in 3 s fails, and its trigger expires", async () => {
    const { slack, web } = await workspace();
    let trigger = "";
    (await connect(slack)).command("/rollout", async ({ command }) => void (trigger = command.trigger_id));
    await expect(slack.command("U1", "C1", "")).rejects.toThrow(/3 s/);
    expect(slack.violations).toHaveLength(1);
    await expect(web.views.open({ trigger_id: trigger, view: form })).rejects.toThrow(/expired_trigger_id/);
  });

  test("a response_url takes five posts, and replaces the clicked message unless told not to", async () => {
    const { slack, post } = await workspace();
    (await connect(slack)).action("go", async ({ ack, respond }) => {
      for (let n = 0; n < 4; n++) await respond({ text: "private", replace_original: false });
      await respond({ text: "replaced" });
      await respond({ text: "sixth" }).catch(() => {});
      await ack();
    });
    await post({ blocks: [actions(button("Go"))] });
    await slack.click("U1", slack.messages("C1")[0], "Go");
    expect(slack.ephemerals("U1")).toHaveLength(4);
    expect(slack.messages("C1").map(textOf)).toEqual(["replaced"]);
    expect(slack.violations).toEqual([expect.stringContaining("used_url")]);
  });

  test("many payloads wait for their acknowledgements at once, with no warning of a leak", async () => {
    const { slack } = await workspace();
    const warnings: Error[] = [];
    const note = (warning: Error) => warnings.push(warning);
    process.on("warning", note);
    onTestFinished(() => void process.off("warning", note));
    (await connect(slack)).command("/rollout", ({ ack, command }) => ack(command.text));
    const texts = Array.from({ length: 12 }, (_, index) => `n${index}`);
    await Promise.all(texts.map((text) => slack.command("U1", "C1", text)));
    expect(new Set(slack.ephemerals("U1").map(textOf))).toEqual(new Set(texts));
    expect(warnings.map(String).filter((text) => text.includes("MaxListeners"))).toEqual([]);
  });

  test("payloads are shared among connections, and an app comes back after its socket drops", async () => {
    const { slack } = await workspace();
    for (const name of ["first", "second"]) (await connect(slack)).command("/rollout", ({ ack }) => ack(name));
    await (await slack.command("U1", "C1", "")).redeliver();
    expect(slack.ephemerals("U1").map(textOf)).toEqual(["first", "second"]);
    slack.dropSockets();
    await expect(slack.command("U1", "C1", "")).rejects.toThrow(/not connected/);
    await expect.poll(() => slack.connections()).toBe(2);
  });
});

describe("the Web API", () => {
  test.each([
    ["51 blocks", Array.from({ length: 51 }, () => section("a"))],
    ["a long section", [section("a".repeat(3001))]],
    ["an empty text", [section("")]],
    ["a long header", [{ type: "header", text: plain("a".repeat(151)) }]],
    ["a long button label", [actions(button("a".repeat(76)))]],
    ["a repeated action_id", [actions(button("a"), button("b"))]],
    ["a repeated block_id", ["a", "b"].map((text) => ({ ...section(text), block_id: "same" }))],
    ["no buttons in an actions block", [actions()]],
    ["an unknown property", [{ ...section("a"), colour: "red" }]],
  ])("refuses %s", async (_name, blocks) => {
    const { slack, post } = await workspace();
    await expect(post({ blocks })).rejects.toThrow(/invalid_blocks/);
    expect(slack.violations).toHaveLength(1);
  });

  test("checks the token, the scope and the channel", async () => {
    const { slack, client, web, post } = await workspace({ scopes: ["chat:write"] });
    await expect(client("xoxb-wrong").auth.test()).rejects.toThrow(/invalid_auth/);
    expect((await web.auth.test()).response_metadata?.scopes).toEqual(["chat:write"]);
    await expect(web.users.info({ user: "U1" })).rejects.toThrow(/missing_scope/);
    await expect(post({ channel: "C2" })).rejects.toThrow(/not_in_channel/);
    await expect(post({ channel: "C9" })).rejects.toThrow(/channel_not_found/);
    const { ts } = await post();
    slack.deleteMessage("C1", ts!);
    await expect(web.chat.update({ channel: "C1", ts: ts!, text: "a" })).rejects.toThrow(/message_not_found/);
    slack.archive("C1");
    await expect(post()).rejects.toThrow(/is_archived/);
    await expect(web.chat.update({ channel: "C1", ts: ts!, text: "a" })).rejects.toThrow(/is_inactive/);
  });

  test("refuses an argument that the method does not have, and the lack of one that it needs", async () => {
    const { slack, web, post } = await workspace();
    const { ts } = await post();
    const edit = (args: object) => web.apiCall("chat.update", { channel: "C1", text: "a", ...args });
    await expect(edit({ ts, unfurl_links: false })).rejects.toThrow(/invalid_arg_name/);
    await expect(edit({})).rejects.toThrow(/invalid_arguments/);
    expect(slack.violations).toEqual([expect.stringContaining("unfurl_links"), expect.stringContaining("needs ts")]);
  });

  test("limits posts by channel, and says when to retry", async () => {
    const { post } = await workspace({ rateScale: 0.01 });
    for (let n = 0; n < 5; n++) await post();
    await expect(post()).rejects.toMatchObject({ retryAfter: expect.any(Number) });
    await post({ channel: "C3" });
  });

  test("a post whose reply was lost can be found by its metadata", async () => {
    const { slack, web, post } = await workspace();
    const metadata = { event_type: "rollout_card", event_payload: { id: "r1" } };
    await expect(post({ metadata: { ...metadata, event_type: "a.b" } })).rejects.toThrow(/invalid_metadata/);
    const stop = slack.intercept(() => "lose-reply");
    await expect(post({ metadata })).rejects.toThrow(/request error/);
    stop();
    await post();
    const query = { channel: "C1", limit: 1, include_all_metadata: true };
    const cursor = (await web.conversations.history(query)).response_metadata?.next_cursor;
    expect((await web.conversations.history({ ...query, cursor })).messages).toMatchObject([{ metadata }]);
  });

  test("keeps replies in their thread unless they are broadcast", async () => {
    const { slack, web, post } = await workspace();
    const { ts } = await post();
    const quiet = await post({ text: "quiet", thread_ts: ts });
    await post({ text: "loud", thread_ts: ts, reply_broadcast: true });
    expect(slack.messages("C1").map(textOf)).toEqual(["hello", "loud"]);
    expect(slack.thread("C1", ts!).map(textOf)).toEqual(["quiet", "loud"]);
    const { messages } = await web.conversations.replies({ channel: "C1", ts: ts!, oldest: quiet.ts });
    expect(messages?.map(({ text }) => text)).toEqual(["hello", "loud"]);
  });

  test("tells guests and strangers from members", async () => {
    const { web } = await workspace();
    expect((await web.users.info({ user: "U2" })).user).toMatchObject({ is_restricted: true, is_stranger: false });
    expect((await web.users.info({ user: "U3" })).user).toMatchObject({ team_id: "T0OTHER", is_stranger: true });
    expect((await web.usergroups.users.list({ usergroup: "S1" })).users).toEqual(["U1"]);
  });

  test("notifies for live mentions, not for escaped ones", async () => {
    const { slack, post } = await workspace();
    await post({ text: "<@U1> &lt;!channel&gt;", blocks: [section("@here <!subteam^S1>")] });
    expect(slack.pings.map(({ target }) => target)).toEqual(["U1", "S1", "here"]);
  });
});
