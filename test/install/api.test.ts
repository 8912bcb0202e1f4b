import { dump } from "js-yaml";
import { describe, expect, it } from "vitest";
import { readTokens } from "../../src/api/tokens.js";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { candidateOf } from "../../src/store/candidates.js";
import { APP, V2 } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { end, freePort } from "../support/programs.js";
import { CHANNEL, DEPLOYER, openWorld, VIEWER, type WorldOptions } from "../support/world.js";
import { cli } from "./support.js";

const TOKEN = "0123456789abcdef".repeat(2);
const TOKENS = { ROLLOUT_API_TOKEN_SHOP: TOKEN, ROLLOUT_API_APPS_SHOP: APP };
const small = (options = {}) => probeApp({ replicas: 1, clusters: ["member1"], ...options });

async function openCi(options: WorldOptions = {}) {
  const port = await freePort();
  const world = await openWorld({
    objects: small(),
    ...options,
    env: { ...TOKENS, PORT: String(port), ...options.env },
  });
  const url = `http://127.0.0.1:${port}`;
  async function call(path: string, body?: string, token = TOKEN): Promise<any> {
    const headers = { authorization: `Bearer ${token}`, connection: "close" };
    const response = await fetch(url + path, { headers, ...(body && { method: "POST", body }) });
    return { status: response.status, ...((await response.json()) as object) };
  }
  return {
    ...world,
    call,
    stage: (body: object, token?: string) => call("/api/v1/stage", JSON.stringify({ app: APP, ...body }), token),
    state: async (id?: string) => (await call(`/api/v1/status?app=${APP}${id ? `&id=${id}` : ""}`)).state,
    run: (args: string[], input?: string | Buffer) =>
      cli([...args, "--app", APP], { env: { ROLLOUT_URL: url, ROLLOUT_TOKEN: TOKEN }, input }),
    post: (pattern: RegExp) =>
      world.until(() => {
        const found = world.slack.messages(CHANNEL).find((message) => pattern.test(textOf(message)));
        expect(found).toBeDefined();
        return found!;
      }),
  };
}

describe("tokens", () => {
  const apps = new Map([[APP, {} as any]]);
  it.each([
    [{ ROLLOUT_API_TOKEN_SHOP: TOKEN.slice(1) }, /TOKEN_SHOP: expected at least 32/],
    [{ ROLLOUT_API_APPS_SHOP: "" }, /APPS_SHOP: name the apps/],
    [{ ROLLOUT_API_APPS_SHOP: "http-probe" }, /not configured. Did you mean `http-probe-app`/],
    [{ ROLLOUT_API_TOKEN: TOKEN }, /name its holder/],
    [{ ROLLOUT_API_TOKEN_B: TOKEN, ROLLOUT_API_APPS_B: APP }, /the same value/],
  ])("stop the start when they are %o", (env, cause) => {
    expect(() => readTokens({ ...TOKENS, ...env }, apps)).toThrow(cause);
  });

  it("are needed for the API to exist", async () => {
    const ci = await openCi({ env: { ROLLOUT_API_TOKEN_SHOP: "", ROLLOUT_API_APPS_SHOP: "" } });
    expect(await ci.run(["stage", "--tag", "v2"]).done).toEqual({
      code: 1,
      output: expect.stringMatching(/API is off/),
    });
  });
});

describe("stage", () => {
  it("refuses what a command would, and what a token may not, and stores nothing", async () => {
    const ci = await openCi({ otherApps: { other: {} } });
    const answers = [
      [await ci.stage({ tag: "v2" }, `${TOKEN}0`), 401, /does not know this token/],
      [await ci.call(`/api/v1/status?app=${APP}`, undefined, ""), 401, /does not know this token/],
      [await ci.stage({ app: "other", tag: "v2" }), 403, /not for `other`/],
      [await ci.call("/api/v1/status?app=other"), 403, /not for `other`/],
      [await ci.call(`/api/v1/status?app=${APP}&id=abc.1`), 404, /knows no release/],
      [await ci.stage({ tag: "v2", approve: true }), 400, /approve/],
      [await ci.call("/api/v1/stage", "{"), 400, /not JSON/],
      [await ci.stage({ manifest: "#".repeat(2_200_000) }), 413, /larger than/],
      [await ci.stage({}), 422, /Name the release/],
      [await ci.stage({ tag: "v2", manifest: "a: b" }), 422, /Name the release/],
      [await ci.stage({ image: "elsewhere.example/x:v2" }), 422, /may not run images/],
      [await ci.stage({ env: ["OTHER=1"] }), 422, /does not let `OTHER`/],
      [await ci.stage({ manifest: "a: b\npassword: *hunter2" }), 422, /: line 2 is not valid YAML.$/],
    ] as const;
    for (const [answer, status, error] of answers)
      expect(answer).toEqual({ status, code: expect.any(String), error: expect.stringMatching(error) });
    expect(await ci.run(["stage", "--tag", "v1"]).done).toEqual({
      code: 5,
      output: expect.stringMatching(/changes nothing/),
    });
    expect(await candidateOf(ci.redis, APP)).toBeUndefined();
    expect(ci.slack.messages(CHANNEL)).toEqual([]);
    expect((await ci.audit()).map(({ kind, by }) => `${kind} ${by}`)).toEqual(Array(6).fill("refusal CI (shop)"));
  });

  it("offers the first cluster by the pace, once, and only a deployer's click starts it", async () => {
    const ci = await openCi({ objects: probeApp(), config: { groups: [{ name: "first", clusters: ["member3"] }] } });
    await ci.stage({ tag: "v3" });
    await Promise.all([ci.stage({ id: "build-7", tag: "v2" }), ci.stage({ id: "build-7", tag: "v2" })]);
    const [old, post] = [await ci.post(/:v3/), await ci.post(/build-7/)];
    expect(textOf(post)).toContain(`→ \`${V2}\``);
    expect(buttonsOf(post)).toEqual(["Start a canary in member3"]);
    expect(await ci.audit()).toHaveLength(2);

    expect(textOf(await ci.answerTo(VIEWER, () => ci.slack.click(VIEWER, post, /Start/)))).toContain("deployers");
    expect(textOf(await ci.answerTo(DEPLOYER, () => ci.slack.click(DEPLOYER, old, /Start/)))).toContain("newer");
    expect(ci.cards()).toEqual([]);
    await ci.slack.click(DEPLOYER, post, /Start/);
    await expect.poll(ci.fleetPods).toEqual([{ v1: 2 }, { v1: 2 }, { v1: 2, v2: 1 }]);
    await ci.shows("CI (shop), staged as build-7");
  });

  it("offers rolling where old and new pods must not run together", async () => {
    const objects = small();
    objects[0].spec.strategy = { type: "Recreate" };
    const ci = await openCi({ objects });
    await ci.stage({ tag: "v2" });
    expect(buttonsOf(await ci.post(/staged/))).toEqual(["Start rolling in member1"]);
  });

  it("takes a manifest in UTF-16, as PowerShell saves it", async () => {
    const ci = await openCi();
    const manifest = Buffer.from(`\uFEFF${dump(small({ image: V2 })[0], { noRefs: true })}`, "utf16le");
    expect((await ci.run(["stage", "-f", "-"], manifest).done).code).toBe(0);
    expect(await ci.state()).toBe("staged");
  });

  it("asks before leaving out the rest of a manifest, and keeps its Secrets out of Slack, Redis and the log", async () => {
    const secret = (name: string, content: object) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name },
      ...content,
    });
    const data = (text: string) => ({ data: { word: btoa(text) } });
    const live = [secret("same", data("hunter2-same")), secret("turned", data("old")), secret("typed", data("old"))];
    const ci = await openCi({ objects: [...small(), ...live], noBot: true, env: { LOG_LEVEL: "debug" } });
    const bot = cli(["start"], { env: ci.env });
    await expect.poll(bot.output).toContain('"started"');
    const items = [
      live[0],
      secret("turned", data("hunter2-turned")),
      secret("typed", { stringData: { word: "hunter2" } }),
    ];
    const documents = [
      small({ image: V2 })[0],
      { apiVersion: "v1", kind: "List", items },
      secret("fresh", data("hunter2")),
    ];
    const manifest = `\uFEFF${documents.map((each) => dump(each, { noRefs: true })).join("---\n")}`.replaceAll(
      "\n",
      "\r\n",
    );

    const staged = await ci.run(["stage", "-f", "-"], manifest).done;
    expect(staged).toEqual({ code: 0, output: expect.stringContaining("Secret turned (data.word)") });
    await ci.post(/Secret fresh \(new\)/);
    const question = await ci.answerTo(DEPLOYER, () => ci.type("canary member1"));
    expect(textOf(question)).toMatch(/Secret turned \(data.*Secret typed \(stringData.*Secret fresh \(new\)/);
    expect(textOf(question)).not.toContain("Secret same");
    await ci.slack.click(DEPLOYER, question, /Start/);
    await expect.poll(() => ci.pods("member1")).toEqual({ v1: 1, v2: 1 });

    const seen = [ci.slack.calls, await ci.audit(), await candidateOf(ci.redis, APP), bot.output(), staged.output];
    expect(JSON.stringify(seen)).not.toMatch(new RegExp(`hunter2|${btoa("hunter")}|${TOKEN}`));
    await end(bot.child);
  });
});

describe("status --wait", () => {
  it("ends with its own rollout's result, across a restart and after an older one of the same release", async () => {
    const ci = await openCi();
    expect((await ci.run(["status", "--wait"]).done).code).toBe(5);
    const first = ci.run(["stage", "--tag", "v2", "--wait"]);
    await ci.post(/staged/);
    await ci.type("canary member1");
    await ci.offered(/Promote/);
    await ci.click(/Abort/);
    expect(await first.done).toEqual({ code: 2, output: expect.stringMatching(/: aborted\. Rollout/) });

    await ci.stage({ tag: "v2" });
    const second = ci.run(["status", "--wait"]);
    await expect.poll(second.output).toContain(": staged.");
    await ci.bot.stop();
    await expect.poll(second.output).toContain("Trying again");
    await ci.runBot();
    await ci.slack.click(DEPLOYER, await ci.answerTo(DEPLOYER, () => ci.type("rolling member1")), /Start/);
    await ci.click(/Finalize/);
    expect(await second.done).toEqual({ code: 0, output: expect.stringMatching(/: finalized\. Rollout/) });
    expect(ci.pods("member1")).toEqual({ v2: 1 });
    expect(await ci.state()).toBe("finalized");
  });

  it("tells a release that was superseded, before its start or after, from one that still waits", async () => {
    const ci = await openCi();
    await ci.stage({ id: "a", tag: "v3" });
    await ci.stage({ id: "b", tag: "v2" });
    await ci.stage({ id: "c", tag: "v2" });
    expect([await ci.state("a"), await ci.state("b")]).toEqual(["superseded", "staged"]);
    const codes = [
      ["--id", "a"],
      ["--timeout", "0"],
    ].map(async (args) => (await ci.run(["status", "--wait", ...args]).done).code);
    expect(await Promise.all(codes)).toEqual([3, 4]);

    await ci.type("canary member1");
    await ci.offered(/Promote/);
    expect((await ci.stage({ id: "d", tag: "v2" })).text).toContain("carries it already");
    expect([await ci.state("b"), await ci.state("d")]).toEqual(["open", "open"]);
    await ci.slack.click(DEPLOYER, await ci.answerTo(DEPLOYER, () => ci.type("canary member1 --tag v4")), /Replace/);
    await expect.poll(ci.state).toBe("superseded");

    expect((await ci.stage({ tag: "v2" })).text).toContain("can start once rollout");
    expect(await ci.state()).toBe("staged");
  });
});

it("stays ready for the chart's probe, and takes an abort, while Karmada is away", async () => {
  const ci = await openCi({ http: true });
  await ci.type("canary member1 --tag v2");
  await ci.offered(/Promote/);
  const restore = ci.fleet.sandbox!.intercept(() => ({ status: 503 }));
  ci.fleet.sandbox!.dropWatches();
  await expect.poll(async () => (await ci.call("/readyz")).status).toBe(503);
  expect((await ci.call("/readyz?exclude=karmada&exclude=slack")).status).toBe(200);
  expect(await ci.stage({ tag: "v3" })).toMatchObject({ status: 503, code: "unavailable" });
  await ci.type("abort");
  await expect.poll(async () => JSON.stringify(await ci.audit())).toContain("/rollout abort");
  restore();
  await ci.ends("aborted");
});
