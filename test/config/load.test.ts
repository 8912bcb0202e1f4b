import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { readSettings } from "../../src/config/environment.js";
import { changeOf } from "../../src/config/freezes.js";
import { loadApps } from "../../src/config/load.js";
import { fileWith } from "./files.js";

const SAMPLE = "test/fixtures/rollout.yaml";
const withKeys = (more: string) =>
  `apps:\n  web:\n    namespace: shop\n    channel: C012\n    deployers: [U012]\n    ${more}\n`;

describe("the configuration", () => {
  it("needs only namespace, channel and deployers", () => {
    expect(loadApps(fileWith(withKeys(""))).get("web")).toMatchObject({
      workload: { kind: "Deployment", name: "web", namespace: "shop" },
      approvers: ["U012"],
      approvals: 1,
      selfApproval: true,
      emergency: [],
      onFailure: "rollback",
    });
  });

  it("takes anchors, merges and Open Cluster Management's strategy", () => {
    expect(loadApps(SAMPLE).get("api")).toMatchObject({
      workload: { name: "shop-api" },
      manifest: resolve("test/fixtures/web.yaml"),
      strategy: {
        type: "Progressive",
        mandatoryGroups: ["first"],
        maxConcurrency: "25%",
        maxFailures: 1,
        minSuccessTime: 300_000,
        progressDeadline: Infinity,
      },
    });
  });

  it("reads the same with a BOM, CRLF or in UTF-16", () => {
    const windows = `\uFEFF${readFileSync(SAMPLE, "utf8").replaceAll("\n", "\r\n")}`;
    const read = (path: string) => ({ ...loadApps(path).get("web"), manifest: "" });
    for (const encoding of ["utf8", "utf16le"] as const)
      expect(read(fileWith(Buffer.from(windows, encoding)))).toEqual(read(SAMPLE));
  });

  const query = (more: string) => `checks: [{name: a, prometheus: "http://p", ${more}}]`;
  it.each([
    ["aprovers: [U012]", "aprovers: unknown key. Did you mean `approvers`?"],
    ["approvers: U012", "approvers: expected a list"],
    ["approvers:", "approvers: empty"],
    ["approvers: [alice]", "approvers[0]: expected the id of a user"],
    ["approvals: 2", "approvals: needs 2, but only 1 could ever approve"],
    ["selfApproval: false", "approvals: needs 1, but only 0"],
    ["gitops: maybe", "gitops: expected true or false"],
    ["approvalExpiry: 0", "approvalExpiry: expected at least 1s"],
    ["images: [nginx:1]", "images[0]: expected a repository"],
    ["groups: [{name: all, clusters: [a]}]", "groups[0].name: `all` and `any`"],
    ["groups: [{name: a}]", "groups[0]: a group needs either"],
    ['groups: [{name: a, clusters: ["b, c"]}]', "groups[0].clusters[0]: expected one cluster name"],
    ["groups: [{name: a, selector: eu}]", "groups[0].selector: expected a selector"],
    ["groups: [{name: a, selector: region=eu.}]", "groups[0].selector: expected a selector"],
    [
      'groups: [{name: a, selector: {matchLabels: {region: "eu, us"}}}]',
      "groups[0].selector.matchLabels.region: expected one value",
    ],
    ['groups: [{name: a, selector: {matchLabels: {"region ": eu}}}]', "groups[0].selector"],
    [
      "groups: [{name: a, selector: {matchExpressions: [{key: a, operator: In, values: [ｅｕ]}]}}]",
      "groups[0].selector.matchExpressions[0].values[0]: expected one value",
    ],
    ["groups: [{name: a, selector: {matchExpressions: [{key: a, operator: In}]}}]", "groups[0].selector"],
    ["rolloutStrategy: {type: All, progressive: {}}", "rolloutStrategy.progressive: type All reads `all`"],
    ["rolloutStrategy: {type: All, all: {progressDeadline: 0}}", "rolloutStrategy.all.progressDeadline: expected at"],
    [
      "rolloutStrategy: {type: Progressive, progressive: {mandatoryDecisionGroups: [{groupName: a}]}}",
      "rolloutStrategy.progressive.mandatoryDecisionGroups[0]: `groups` has no group a",
    ],
    [query("query: up"), "checks[0]: a query needs `min`"],
    [query("query: up, min: 2, max: 1"), "checks[0]: its minimum is above"],
    [query("query: up, maxRatio: 2"), "checks[0]: to compare new pods with old"],
    [query(`query: 'up{pod="{{pods}}"}', max: 1`), "checks[0]: {{pods}} is a pattern"],
    [query("query: '{{clustre}}', max: 1"), "checks[0].query: the placeholders are"],
    ["checks: [{name: a, http: 'http://a/{{pods}}'}]", "checks[0].http: {{pods}} is for a query"],
    ["checks: [{name: a, http: 'http://u:p@a/'}]", "checks[0].http: expected an http or https URL without"],
    ["freezes: [{from: friday, until: 0 8 * * 1, timeZone: UTC, reason: a}]", "freezes[0].from: expected five cron"],
    ["freezes: [{from: 0 9 * * 5, until: 0 8 * * 1, timeZone: Berlin, reason: a}]", "freezes[0].timeZone: expected"],
    ["freezes: [{from: 0 9 * * 5, until: 0 8 * * 1, reason: a}]", "freezes[0].timeZone: missing"],
  ])("names file, key and cause for %s", (line, message) => {
    const path = fileWith(withKeys(line));
    expect(() => loadApps(path)).toThrow(`${path}: apps.web.${message}`);
  });

  it.each([
    ["", "apps: missing"],
    [withKeys("").replace("C012", "#deploys"), "apps.web.channel: expected a channel id"],
    [withKeys("").replace("web", "Web"), "apps.Web: expected a lower-case"],
    [withKeys("channel: C013"), "duplicated mapping key (6:5)"],
    [`${withKeys("")}---\napps: {}`, "expected one YAML document, found 2"],
    [withKeys("") + withKeys("workload: deployment/web").replace("apps:\n  web", "  b"), "apps.b: it names the same"],
    [withKeys("").replace("channel: ", "channel:\u00A0"), "line 4 has a non-breaking space"],
    [`${withKeys("")}\u00A0\u00A0guard: true`, "`guard` is indented with non-breaking spaces"],
    [`\`\`\`yaml\n${withKeys("")}\`\`\``, "line 1 is a Markdown fence"],
    ['// exported\n{\n  "apps": {}\n}', "line 1 is a comment with //"],
    [Buffer.from("apps: é", "latin1"), "it is not UTF-8"],
  ])("says what is wrong with the file as a whole (%#)", (content, message) => {
    const path = fileWith(content);
    expect(() => loadApps(path)).toThrow(`${path}: ${message}`);
  });

  it("takes every form of label in a group's selector", () => {
    const matchLabels = { "topology.kubernetes.io/region": "EU_west-1.a", spot: "" };
    const groups = JSON.stringify([{ name: "a", selector: { matchLabels } }]);
    expect(loadApps(fileWith(withKeys(`groups: ${groups}`))).get("web")!.groups[0]!.selector).toEqual({ matchLabels });
  });

  const job = (more: string) =>
    `apiVersion: batch/v1\nkind: Job\nspec:\n  template: {spec: {containers: [{name: a, image: b}]}}\n${more}`;
  it.each([
    [job("backoffLimit: 0"), 'the Job: Unrecognized key: "backoffLimit"'],
    [job('  activeDeadlineSeconds: "60"'), "spec.activeDeadlineSeconds: Invalid input: expected number"],
  ])("names the mistake in a check's Job before any rollout meets it (%#)", (content, message) => {
    const path = fileWith(withKeys(`checks: [{name: a, job: ${fileWith(content, "job.yaml")}}]`));
    expect(() => loadApps(path)).toThrow(`job.yaml: ${message}`);
  });

  it("names a bad variable and never its value", () => {
    expect(() => readSettings({ SLACK_BOT_TOKEN: "xoxp-hunter2" })).toThrow(/^environment: SLACK_BOT_TOKEN: [^2]*$/);
    expect(readSettings({ SLACK_BOT_TOKEN: "xoxb-1\n", PORT: "" })).toMatchObject({
      SLACK_BOT_TOKEN: "xoxb-1",
      PORT: 3000,
    });
  });
});

describe("a freeze window", () => {
  function window(from: string, until: string, timeZone: string) {
    const written = { from, until, timeZone, reason: "" };
    return (time: string) => {
      const { closes } = changeOf(written, Date.parse(time));
      return closes && `${new Date(closes).toISOString().slice(0, 16)}Z`;
    };
  }

  it("opens and closes on the minute, in its own time zone", () => {
    const closes = window("0 17 * * FRI", "0 8 * * MON", "Pacific/Auckland");
    expect(closes("2026-06-05T04:59:59.999Z")).toBeUndefined();
    expect(closes("2026-06-05T05:00Z")).toBe("2026-06-07T20:00Z");
    expect(closes("2026-06-07T19:59:59.999Z")).toBe("2026-06-07T20:00Z");
    expect(closes("2026-06-07T20:00Z")).toBeUndefined();
  });

  it("follows daylight saving in both directions", () => {
    const closes = window("0 17 * * FRI", "0 8 * * MON", "Europe/Berlin");
    expect(closes("2026-03-27T16:00Z")).toBe("2026-03-30T06:00Z");
    expect(closes("2026-10-23T15:00Z")).toBe("2026-10-26T07:00Z");
  });

  it("opens and closes when its time is skipped or repeated", () => {
    expect(window("30 2 * * *", "0 6 * * *", "Europe/Berlin")("2026-03-29T02:00Z")).toBe("2026-03-29T04:00Z");
    const closes = window("0 22 * * *", "30 2 * * *", "Europe/Berlin");
    expect(closes("2026-03-29T00:30Z")).toBe("2026-03-29T01:30Z");
    expect(closes("2026-03-29T10:00Z")).toBeUndefined();
    expect(closes("2026-10-25T00:00Z")).toBe("2026-10-25T00:30Z");
    expect(closes("2026-10-25T10:00Z")).toBeUndefined();
  });

  it("stays open when it starts again before it ends", () => {
    const closes = window("0 18 * * *", "0 8 * * MON-FRI", "UTC");
    expect(closes("2026-06-05T19:00Z")).toBe("2026-06-08T08:00Z");
    expect(closes("2026-06-06T12:00Z")).toBe("2026-06-08T08:00Z");
    expect(closes("2026-06-08T12:00Z")).toBeUndefined();
  });

  it("spans the turn of the year", () => {
    const closes = window("0 0 20 12 *", "0 0 4 1 *", "UTC");
    expect([closes("2027-01-01T00:00Z"), closes("2027-06-01T00:00Z")]).toEqual(["2027-01-04T00:00Z", undefined]);
  });
});
