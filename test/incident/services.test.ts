// Slack, Redis, metrics servers and proxies, as they really answer.
import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect as connectTo } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { pino } from "pino";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { runChecks } from "../../src/checks/run.js";
import { check } from "../../src/config/checks.js";
import { textOf } from "../../src/sandbox/slack/index.js";
import { slackDirectory } from "../../src/slack/directory.js";
import { commit, entriesOf } from "../../src/store/commit.js";
import { connect } from "../../src/store/redis.js";
import { CANARY, openFastWorld, recordWrites, STABLE, startCanary, startProcess } from "../faults/support.js";
import { pathOf } from "../support/fleet-api.js";
import { APP } from "../support/fleet-objects.js";
import { listen, serveLogs } from "../support/servers.js";
import { CHANNEL, DEPLOYER, GROUP, LEAD, SECOND, type World } from "../support/world.js";

const inChannel = (world: World) =>
  world.slack
    .messages(CHANNEL)
    .map((message) => textOf(message))
    .join("\n");
const hasEnded = (world: World) => async () => (await world.audit()).some(({ kind }) => kind === "ending");

describe("a first card", () => {
  it.each(["restricted_action_read_only_channel", "restricted_action_thread_only_channel", "ekm_access_denied"])(
    "that is refused with %s calls the rollout off, and its sender is told",
    async (error) => {
      const world = await openFastWorld();
      const writes = recordWrites(world);
      const mend = world.slack.intercept(({ method }) => (method === "chat.postMessage" ? { error } : undefined));
      expect(await world.ask("canary member1 --tag v2")).toContain(`(${error}), so nothing was started`);
      mend();
      await expect.poll(hasEnded(world)).toBe(true);
      expect(writes).toEqual([]);
    },
  );

  it("that is two minutes late starts nothing when Slack is back", async () => {
    const world = await openFastWorld({ noBot: true });
    await world.runBot("slack");
    await world.type("canary member1 --tag v2");
    await expect.poll(() => world.redis.hexists("rollout-bot:open", APP)).toBe(1);
    const id = await world.redis.hget("rollout-bot:open", APP);
    const record = JSON.parse((await world.redis.hget(`rollout-bot:rollout:${id}`, "record"))!);
    record.createdAt -= 121_000;
    await world.redis.hset(`rollout-bot:rollout:${id}`, "record", JSON.stringify(record));
    const writes = recordWrites(world);
    expect(textOf(await world.answerTo(DEPLOYER, () => world.runBot("worker")))).toContain("nothing was started");
    await expect.poll(hasEnded(world)).toBe(true);
    expect(writes).toEqual([]);
  });

  it("holds no rollback up", async () => {
    const world = await openFastWorld();
    await world.type("rolling all --tag v2 --wait 0");
    await world.click(/Finalize/);
    await world.ends("finalized");
    const error = "restricted_action_read_only_channel";
    world.slack.intercept(({ method }) => (method === "chat.postMessage" ? { error } : undefined));
    await world.type("rollback");
    await expect.poll(world.fleetPods).toEqual(STABLE);
  });
});

describe("a thread", () => {
  it("that is locked leaves approval requests and endings to the channel", async () => {
    const world = await openFastWorld({ config: { approvers: [LEAD] } });
    world.slack.intercept(({ method, args }) =>
      method === "chat.postMessage" && args.thread_ts ? { error: "restricted_action_thread_locked" } : undefined,
    );
    await startCanary(world);
    await world.type("promote member1");
    await expect.poll(() => world.slack.pings.map(({ target }) => target)).toContain(LEAD);
    await world.type("abort");
    await expect.poll(() => inChannel(world)).toContain("🏁");
  });

  it("goes on past a message that Slack will never take", async () => {
    const world = await openFastWorld();
    world.slack.intercept(({ method, args }) =>
      method === "chat.postMessage" && String(args.text).includes("poison") ? { error: "invalid_blocks" } : undefined,
    );
    await startCanary(world);
    await world.ask("pause --reason poison");
    await world.type("abort");
    await expect.poll(world.thread).toMatch(/rollout abort[^]*Aborted/);
  });

  it("catches up with more than fits in one message", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    const outbox = (await world.redis.hget("rollout-bot:open", APP))!;
    const events = Array.from({ length: 40 }, (_, index) => ({
      kind: "decision" as const,
      text: `line${index} ${"&".repeat(400)}`,
    }));
    await commit(world.redis, { entries: entriesOf(events, { app: APP }, Date.now()), outbox });
    await expect.poll(() => world.thread().match(/line\d+/g)).toEqual(events.map((_, index) => `line${index}`));
  });
});

describe("user groups", () => {
  const groups = Array.from({ length: 30 }, (_, index) => `S0TEAM${index}`);

  it("cost one call, however many the App Home needs, so an abort gets through", async () => {
    const world = await openFastWorld({
      config: { deployers: [DEPLOYER, ...groups] },
      slack: {
        rateLimits: {},
        userGroups: Object.fromEntries(groups.map((id) => [id, id.endsWith("29") ? [LEAD] : []])),
      },
    });
    await startCanary(world);
    await world.slack.openHome(SECOND);
    await expect.poll(() => world.slack.home(SECOND)).toBeDefined();
    expect(await world.ask("abort", LEAD)).toContain("Undoing");
    expect(world.slack.calls.filter(({ method }) => method.startsWith("usergroups"))).toHaveLength(1);
  });

  it("are as they were last known for a way back, and for nothing else, while Slack does not answer", async () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const list = vi.fn<() => Promise<object>>().mockRejectedValue(new Error("ratelimited"));
    list.mockResolvedValueOnce({ usergroups: [{ id: GROUP, users: [LEAD] }] });
    const directory = slackDirectory({ usergroups: { list } } as any, async () => ({}));
    await directory.membersOf(GROUP);
    await vi.advanceTimersByTimeAsync(61_000);
    await expect(directory.membersOf(GROUP)).rejects.toThrow("ratelimited");
    expect(await directory.membersOf(GROUP, true)).toEqual([LEAD]);
  });

  it("let a member in although Slack knows nothing of another group", async () => {
    const world = await openFastWorld({ config: { deployers: [DEPLOYER, "S0DELETED", GROUP] } });
    await startCanary(world);
    expect(await world.ask("abort", LEAD)).toContain("Undoing");
  });
});

it("takes an abort from someone who is over the limit of requests", async () => {
  const world = await openFastWorld();
  await startCanary(world);
  await world.redis.set(`rollout-bot:bucket:person:${DEPLOYER}`, Date.now() + 120_000);
  expect(await world.ask("status")).toContain("requests a minute");
  expect(await world.ask("abort")).toContain("Undoing");
});

it("answers on the old socket while Slack is slow to give a new one", async () => {
  const world = await openFastWorld();
  const release = await new Promise<() => void>((arrived) => {
    world.slack.intercept(({ method }) =>
      method === "apps.connections.open" ? new Promise((go) => arrived(() => go(undefined))) : undefined,
    );
    world.slack.askToReconnect();
  });
  expect(await world.ask("status")).toContain(APP);
  release();
  await expect.poll(() => world.slack.connections()).toBe(2);
  await expect.poll(() => world.slack.connections()).toBe(1);
  expect(await world.ask("history")).toContain("no rollout yet");
});

it("reaches Slack, its socket and checks through the proxy that the environment names", async () => {
  const tunnels: string[] = [];
  const proxy = createServer().on("connect", ({ url = "" }, client) => {
    const onward = connectTo(Number(url.split(":")[1]), "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    client.on("data", (chunk: Buffer) => tunnels.push(chunk[0] === 0x16 ? "TLS" : chunk.toString().split(" ")[1]));
    client.pipe(onward).pipe(client);
    for (const end of [client, onward]) end.on("error", () => {});
    onTestFinished(() => void (client.destroy(), onward.destroy()));
  });
  const [origin, checked] = await Promise.all([listen(proxy), listen(createServer())]);
  const world = await openFastWorld({
    config: { checks: [{ name: "page", http: checked.replace("http:", "https:") }] },
    env: { HTTP_PROXY: origin, HTTPS_PROXY: origin },
    noBot: true,
  });
  await startProcess(world.env);
  await world.type("canary member1 --tag v2");
  await expect.poll(() => tunnels).toEqual(expect.arrayContaining(["/api/auth.test", "/link", "TLS"]));
  await expect.poll(world.fleetPods).toEqual(CANARY);
});

it.each([
  ["itself", (port: number) => ({ REDIS_URL: `rediss://localhost:${port}` })],
  ["its sentinel", (port: number) => ({ REDIS_URL: "rediss://main", REDIS_SENTINELS: `localhost:${port}` })],
])("names the server when it reaches Redis %s over TLS", async (_, settings) => {
  const names: string[] = [];
  const server = createTlsServer({
    SNICallback(name, done) {
      names.push(name);
      done(new Error("no certificate"));
    },
  });
  await once(server.listen(0, "localhost"), "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  await expect(connect(settings(port), pino({ level: "silent" }))).rejects.toThrow("cannot use");
  expect(names).toContain("localhost");
});

it.each([
  [{ isPartial: true }, "inconclusive"],
  [{ isPartial: false }, "pass"],
  [{ warnings: ['PromQL info: metric might not be a counter, name does not end in _total: "x"'] }, "pass"],
  [{ warnings: ["PromQL info: a notice", "no StoreAPIs matched for this query"] }, "inconclusive"],
])("takes a good value with %j for %s", async (extra, verdict) => {
  const data = { resultType: "vector", result: [{ value: [0, "0"] }] };
  const origin = await listen(
    createServer((_, response) => response.end(JSON.stringify({ status: "success", data, ...extra }))),
  );
  const checks = [check.parse({ name: "errors", prometheus: origin, query: "x", max: 1 })];
  expect(await runChecks(checks, { environment: {} } as any)).toMatchObject([{ verdict }]);
});

it("shows the newest lines of the init container that fails", async () => {
  const world = await openFastWorld({ noBot: true });
  const noise = `${"x".repeat(900)}\n`.repeat(39);
  await serveLogs(world, (query) => `${noise}last words of ${query.get("container")}\n`);
  await world.runBot();
  await startCanary(world);
  const { name } = world.ns.pods("member1").find(({ image }) => image.endsWith("v2"))!;
  await world.fleet.memberRequest("member1", "PATCH", `${pathOf("Pod", world.ns.name, name)}/status`, {
    status: {
      initContainerStatuses: [
        { name: "wait", ready: true, state: { terminated: { exitCode: 0 } } },
        { name: "migrate", restartCount: 1, state: { terminated: { exitCode: 1 } } },
      ],
      containerStatuses: [{ name: APP, state: { waiting: { reason: "PodInitializing" } } }],
    },
  });
  expect(await world.ask("logs member1")).toContain("last words of migrate");
});
