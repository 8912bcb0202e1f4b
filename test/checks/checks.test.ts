import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { podPatterns } from "../../src/checks/placeholders.js";
import { freePort, PROMETHEUS, startPrometheus } from "../support/programs.js";
import { MEMBERS, openWorld } from "../support/world.js";
import { ODD, run, subjectOf } from "./support.js";

const LOGIN = { basicAuth: { usernameEnv: "USER_NAME", passwordEnv: "PASSWORD" } };
/** Of `planted-password`. */
const BCRYPT = "$2b$04$abcdefghijklmnopqrstuuaalozgO24BBozvnT9Bl74og5BKuD1Fe";

let load = "1";
const metrics = () => `
errors{pod="web-5d4f8b7c9-old11"} 0.02
errors{pod="web-rollout-abc123-6f7b8c9d5-new11"} 0.06
errors{pod="web-api-5d4f8b7c9-other"} 9
odd{text=${JSON.stringify(ODD)}} 1
odd{text=${JSON.stringify(ODD.replace(".*", "xyz"))}} 2
mixed{part="a"} NaN
mixed{part="b"} 5
load{cluster="member1"} ${load}
`;
const exporter = createServer(({ url, headers }, response) => {
  if (url === "/metrics") return void response.writeHead(200, { "content-type": "text/plain" }).end(metrics());
  if (url === "/moved") return void response.writeHead(302, { location: "/member1/a%2Fb%3Fc" }).end();
  response.writeHead(url === "/member1/a%2Fb%3Fc" || headers.authorization === "Bearer hunter2" ? 200 : 503).end();
});
let origin: string;
beforeAll(async () => {
  await once(exporter.listen(0, "127.0.0.1"), "listening");
  origin = `http://127.0.0.1:${(exporter.address() as AddressInfo).port}`;
});
afterAll(() => exporter.close().closeAllConnections());

describe("an HTTP probe", () => {
  it("passes on the expected status, with its placeholders escaped", async () => {
    expect(await run({ http: `${origin}/{{ cluster }}/{{labels.zone}}` })).toBe("pass: HTTP 200");
    expect(await run({ http: `${origin}/down` })).toBe("fail: HTTP 503, expected 200");
    expect(await run({ http: `${origin}/moved` })).toBe("fail: HTTP 302, expected 200");
    expect(await run({ http: `${origin}/private`, tokenEnv: "T" }, { T: "hunter2\n" })).toBe("pass: HTTP 200");
  });

  it("is inconclusive without an answer, a label or a usable token", async () => {
    expect(await run({ http: `http://127.0.0.1:${await freePort()}` })).toBe("inconclusive: no answer (ECONNREFUSED)");
    expect(await run({ http: `${origin}/{{labels.rack}}` })).toContain("inconclusive: member1 has no value for");
    expect(await run({ http: origin, tokenEnv: "T" })).toBe("inconclusive: the variable T is not set");
    expect(await run({ http: origin, tokenEnv: "T" }, { T: "hunter2\nx" })).toBe(
      "inconclusive: no answer (request failed)",
    );
  });
});

it.each([20, 50, 57, 63])("finds the old pods of a workload whose name has %i characters", (length) => {
  const name = "w".repeat(length);
  expect(`${`${name}-5d4f8b7c9d-`.slice(0, 58)}x7k2p`).toMatch(new RegExp(`^${podPatterns(subjectOf(name)).old}$`));
});

const scraping = () => ({ scrape_interval: "200ms", static_configs: [{ targets: [new URL(origin).host] }] });

describe.skipIf(!PROMETHEUS)("a query (needs prometheus on PATH)", () => {
  let prometheus: string;
  const ask = (query: string, limits: object) => run({ prometheus, query, ...limits });
  async function setLoad(value: string, seen: string) {
    load = value;
    await expect.poll(() => ask("load", { max: 100 })).toContain(seen);
  }
  beforeAll(async () => {
    const { url, stop } = await startPrometheus(scraping());
    prometheus = url;
    return stop;
  });

  const errors = 'sum(errors{pod=~"{{pods}}"})';
  it.each([
    [errors, { max: 0.1 }, "pass: 0.06 against 0.02 on old pods"],
    [errors, { max: 0.05 }, "fail: 0.06 is above 0.05, against 0.02 on old pods"],
    ['sum(errors{pod=~"{{pods}}",pod=~".*new11"})', { max: 1 }, "pass: 0.06"],
    [errors, { min: 1 }, "fail: 0.06 is below 1"],
    [errors, { maxRatio: 4 }, "pass: 0.06 against 0.02 on old pods"],
    [errors, { maxRatio: 2 }, "fail: 0.06 against 0.02 on old pods, over 2 times"],
    ['sum(errors{pod=~"{{pods}}",pod=~".*new11"})', { maxRatio: 2 }, "inconclusive: old pods: no data"],
    ["errors", { max: 1 }, "fail: 9 is above 1"],
    ["scalar(load)", { min: 1 }, "pass: 1"],
    ['sum(odd{text="{{labels.odd}}"})', { max: 9 }, "pass: 1"],
    ["sum(odd{text=~'{{labels.odd}}'})", { max: 9 }, "pass: 1"],
    ["absent_metric", { max: 1 }, "inconclusive: no data"],
    ["0 * load / 0", { max: 1 }, "inconclusive: the value is NaN"],
    ["mixed", { max: 9 }, "inconclusive: the value is NaN"],
    ["mixed", { max: 1 }, "fail: 5 is above 1"],
    ["load[1m]", { max: 1 }, "inconclusive: Prometheus answered HTTP 200 with no instant vector"],
    ["sum(", { max: 1 }, "inconclusive: Prometheus: "],
  ])("judges %s with %j", async (query, limits, result) => {
    await setLoad("1", "pass: 1");
    expect(await ask(query, limits)).toContain(result);
  });

  it("logs in with basic authentication from the environment", async () => {
    const { url, stop } = await startPrometheus(scraping(), { basic_auth_users: { bot: BCRYPT } });
    onTestFinished(stop);
    const login = (PASSWORD: string) =>
      run({ prometheus: url, query: "vector(1)", min: 1, ...LOGIN }, { USER_NAME: "bot", PASSWORD });
    expect([await login("planted-password\n"), await login("wrong-password")]).toEqual([
      "pass: 1",
      "inconclusive: Prometheus answered HTTP 401 with no instant vector",
    ]);
  });

  it("is inconclusive in an outage", async () => {
    for (const down of [origin, `http://127.0.0.1:${await freePort()}`])
      expect(await run({ prometheus: down, query: "load", max: 1 })).toMatch(/^inconclusive: .*(503|ECONNREFUSED)/);
  });

  it("runs after its delay, shows new pods against old, and tolerates a failure without passing it", async () => {
    const query = 'load * on() (count(errors{pod=~"{{pods}}"}) or vector(1))';
    const checks = [{ name: "load", prometheus, query, max: 5, initialDelay: "3s", failureLimit: 100 }];
    const world = await openWorld({ config: { checks, checkInterval: "1s" }, slack: { rateLimits: false } });
    await setLoad("7", "pass: 7");
    await world.type("wave member1 50,100 --tag v2 --wait 0");
    await world.shows(/⏳ load: delayed, until/);
    await world.shows("Nothing goes on until check load passes again in member1");
    await world.shows("🔴 load: 7 is above 5, against 7 on old pods");
    await expect.poll(world.thread).toContain("That is 2 of 100 tolerated failures");
    expect(world.pods("member1")).toEqual({ v1: 1, v2: 1 });

    await setLoad("2", "pass: 2");
    await expect.poll(() => world.pods("member1")).toEqual({ v2: 2 });
    await world.shows("✅ load: 2 against 2 on old pods");
  });

  it("shows on the card, holds the rollout while inconclusive, and rolls it back on a failure", async () => {
    const checks = [{ name: "load", prometheus, query: 'load{cluster="{{cluster}}"}', max: 5 }];
    const world = await openWorld({ config: { checks, checkInterval: "1s" } });
    await setLoad("1", "pass: 1");
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    await setLoad("3", "pass: 3");
    await world.shows(/✅ load: 3 [▁-█]{2,}/);

    await setLoad("NaN", "NaN");
    await world.shows("Held by member1: inconclusive checks");
    await world.ask("promote member1");
    await expect.poll(world.thread).toContain("The rollout holds");
    expect(world.pods("member1")).toEqual({ v1: 2, v2: 1 });

    await setLoad("7", "pass: 7");
    expect(await world.ends("failed and was undone")).toContain("7 is above 5");
    await expect.poll(world.fleetPods).toEqual(MEMBERS.map(() => ({ v1: 2 })));
  });
});
