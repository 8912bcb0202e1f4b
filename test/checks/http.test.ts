import { readFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { load } from "js-yaml";
import { describe, expect, it } from "vitest";
import { schemaText } from "../../src/cli/schema.js";
import { loadApps } from "../../src/config/load.js";
import { fileWith } from "../config/files.js";
import { listen } from "../support/servers.js";
import { ODD, run } from "./support.js";

interface Received {
  method?: string;
  url?: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** Text is answered as it is, and anything else as JSON. */
async function serve(answer: (request: Received) => unknown, status = 200) {
  const received: Received[] = [];
  async function respond(request: IncomingMessage, response: ServerResponse) {
    const seen = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
    received.push(seen);
    const body = answer(seen);
    response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
  }
  const server = createServer((request, response) => void respond(request, response));
  return { origin: await listen(server), received };
}

describe("a request", () => {
  it("has its method, headers and body, in which a placeholder's value stays text", async () => {
    const { origin, received } = await serve(() => "");
    const labels = { odd: ODD, json: '","admin":true,"x":"', number: "7", nested: "{{app}} $&" };
    const body = { list: ["{{labels.json}}", "{{labels.number}}", "{{labels.nested}}", 1, null], at: "t={{now}}" };
    const written = { method: "PUT", headers: { "X-Odd": "in {{labels.odd}}" }, headersEnv: { "X-Key": "KEY" }, body };
    expect(await run({ http: origin, ...written }, { KEY: "{{app}}\n" }, { labels })).toBe("pass: HTTP 200");
    expect(received).toMatchObject([
      { method: "PUT", headers: { "x-odd": `in ${ODD}`, "x-key": "{{app}}", "content-type": "application/json" } },
    ]);
    expect(JSON.parse(received[0]!.body)).toEqual({
      list: [labels.json, "7", labels.nested, 1, null],
      at: expect.stringMatching(/^t=\d{10}$/),
    });
  });

  it("is not sent with a header that a value would split, or without one of its variables", async () => {
    const { origin: http, received } = await serve(() => "");
    expect([
      await run({ http, headers: { A: "{{labels.a}}" } }, {}, { labels: { a: "1\r\nB: 2" } }),
      await run({ http, headersEnv: { A: "KEY" } }, { KEY: "planted\nsecret" }),
      await run({ http, basicAuth: { usernameEnv: "U", passwordEnv: "P" } }, { U: "bot", P: " " }),
      await run({ http: `${http}/{{podNames}}` }, {}, { pods: [] }),
    ]).toEqual([
      "inconclusive: no answer (request failed)",
      "inconclusive: no answer (request failed)",
      "inconclusive: the variable P is not set",
      "inconclusive: member1 has no value for {{podNames}}",
    ]);
    expect(received).toEqual([]);
  });

  it("has none of its credentials repeated where the server quotes them", async () => {
    const { origin: prometheus } = await serve(
      ({ headers: { authorization = "", "x-a": own = "", "x-api-key": key } }) => {
        const encoded = authorization.slice("Basic ".length);
        return { status: "error", error: [encoded, atob(encoded), String(own).split(" ")[1], key].join(" / ") };
      },
    );
    const credentials = {
      basicAuth: { usernameEnv: "U", passwordEnv: "P" },
      headersEnv: { "X-A": "A" },
      headers: { "X-Api-Key": "planted-4" },
    };
    const environment = { U: "planted-1", P: "planted-2", A: "Token planted-3" };
    expect(await run({ prometheus, query: "up", min: 1, ...credentials }, environment)).toBe(
      "inconclusive: Prometheus: [hidden] / [hidden]:[hidden] / [hidden] / [hidden]",
    );
  });
});

describe("a value in the answer", () => {
  it.each<[unknown, object, string]>([
    [{ v: 1 }, { min: 1, max: 1 }, "pass: 1"],
    [{ v: 0 }, { max: 1 }, "pass: 0"],
    [{ v: "2.5" }, { max: 1 }, "fail: 2.5 is above 1"],
    [{ v: [3, 0.5] }, { min: 1 }, "fail: 0.5 is below 1"],
    [{ v: [null, 3] }, { max: 1 }, "fail: 3 is above 1"],
    [{ v: [null, 0] }, { max: 1 }, "inconclusive: the value is NaN or infinite"],
    ...["", "planted", false, {}].map((v): [unknown, object, string] => [
      { v },
      { max: 1 },
      "inconclusive: the value is NaN or infinite",
    ]),
    ...[{ v: null }, { v: [] }, {}, "null"].map((answer): [unknown, object, string] => [
      answer,
      { max: 1 },
      "inconclusive: no data at $.v",
    ]),
    ["<html>planted", { max: 1 }, "inconclusive: the answer is not JSON"],
    ["0", { jsonPath: "$", max: 1 }, "pass: 0"],
    [{ v: 0, errors: "planted" }, { max: 1 }, "inconclusive: the answer reports an error beside its value"],
    [{ v: 2, error: "planted" }, { max: 1 }, "fail: 2 is above 1"],
    [
      [
        { id: "a", v: 9 },
        { id: "b", v: 1 },
      ],
      { jsonPath: "$[?(@.id=='b')].v", max: 1 },
      "pass: 1",
    ],
    [[{}], { jsonPath: "$[?(@.a.b.c)]", max: 1 }, "inconclusive: $[?(@.a.b.c)] cannot be applied to the answer"],
    [{ v: false }, { equals: false }, "pass: false"],
    [{ v: ["ok", "planted"] }, { equals: "ok" }, "fail: the value is not ok"],
    [{ v: "true" }, { equals: true }, "inconclusive: the value is not a boolean"],
  ])("of %j is judged by %j", async (answer, expectation, result) => {
    const { origin } = await serve(() => answer);
    expect(await run({ http: origin, jsonPath: "$.v", ...expectation })).toBe(result);
  });

  it("is unknown where the status is another", async () => {
    const { origin } = await serve(() => ({ v: 0 }), 429);
    expect(await run({ http: origin, jsonPath: "$.v", max: 1 })).toBe("inconclusive: HTTP 429, expected 200");
  });

  it("comes from Datadog's scalar query with the docs' example, new pods against old", async () => {
    const { origin, received } = await serve(({ body }) => {
      const column = { name: "query1", type: "number", values: [body.includes("IN (new-1,new-2)") ? 0.2 : 0.1] };
      return { data: { type: "scalar_response", attributes: { columns: [column] } } };
    });
    const examples = [...readFileSync("docs/checks.md", "utf8").matchAll(/^```yaml\n([^]*?)^```/gm)];
    const [datadog] = (load(examples.find(([, yaml]) => yaml!.includes("datadoghq"))![1]!) as any).checks;
    const ask = (oldPods?: string[]) =>
      run(
        { ...datadog, http: origin + new URL(datadog.http).pathname },
        { DD_API_KEY: "api", DD_APP_KEY: "app" },
        { pods: ["new-1", "new-2"], oldPods },
      );
    const before = Date.now();
    expect([await ask(["old-1"]), await ask()]).toEqual(["pass: 0.2 against 0.1 on old pods", "pass: 0.2"]);
    const headers = { "dd-api-key": "api", "dd-application-key": "app" };
    expect(received).toMatchObject(Array(3).fill({ method: "POST", url: "/api/v2/query/scalar", headers }));
    const { from, to } = JSON.parse(received[0]!.body).data.attributes;
    expect([to >= before, to - from]).toEqual([true, 300_000]);
  });
});

describe("the configuration of a check", () => {
  const http = (more: string) => `http: "http://gate.example", ${more}`;
  it.each([
    ["status: 200", ": a check needs one of `prometheus`, `http` and `job`"],
    [http("job: a.yaml"), ": a check needs one of"],
    [http("query: up"), ".query: unknown key"],
    [http("heders: {}"), ".heders: unknown key. Did you mean `headers`?"],
    ["job: a.yaml, failureLimit: 1", ".failureLimit: unknown key"],
    ['prometheus: "http://p", max: 1', ".query: missing"],
    [http("failureLimit: -1"), ".failureLimit: Too small"],
    [http("initialDelay: soon"), ".initialDelay: expected a duration"],
    [http("method: DELETE"), ".method: expected GET, HEAD, POST or PUT"],
    [http("method: GET, body: {}"), ": a GET has no body"],
    [http(`body: '{"a": 1}'`), ".body: expected keys with values, or a list, not text"],
    [http("body: {a: ['{{now-soon}}']}"), ".body: the placeholders are"],
    [http("body: {'{{app}}': 1}"), ".body: a placeholder stands in a value"],
    [http("max: 1"), ": `min`, `max` and `equals` need a `jsonPath`"],
    [http("jsonPath: $.a"), ": `jsonPath` needs either"],
    [http("jsonPath: a, max: 1"), ".jsonPath: expected a JSONPath"],
    [http('headers: {A: "1\\nB: 2"}'), ".headers.A: expected one line"],
    [http("headers: {'A B': a}"), ".headers.A B: expected the name of a header"],
    [http("headersEnv: {A: planted0}"), ".headersEnv.A: expected the upper-case name of an environment variable"],
    [http("tokenEnv: T, headersEnv: {Authorization: A}"), ": it sets the header authorization twice"],
  ])("names key and cause for %s", (keys, message) => {
    const app = `namespace: shop, channel: C012, deployers: [U012], checks: [{name: a, ${keys}}]`;
    expect(() => loadApps(fileWith(`apps: {web: {${app}}}`))).toThrow(`apps.web.checks[0]${message}`);
  });

  it("shows editors the keys of each provider", () => {
    for (const required of [["prometheus", "query"], ["http"], ["job"]])
      expect(JSON.stringify(JSON.parse(schemaText()))).toContain(
        JSON.stringify({ required: ["name", ...required] }).slice(1, -1),
      );
  });
});
