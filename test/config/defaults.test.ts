import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { schemaText } from "../../src/cli/schema.js";
import { loadConfig } from "../../src/commands/steps.js";
import { fileWith } from "./files.js";

const SHARED = { namespace: "shop", channel: "C012", deployers: ["U012", "U013"] };
const fileOf = (defaults: object, apps: object) =>
  fileWith(JSON.stringify({ defaults: { ...SHARED, ...defaults }, apps }));

describe("defaults", () => {
  it("give each app the keys that it lacks, and an app's own key wins whole", () => {
    const checks = [{ name: "front", http: "http://{{app}}.example" }];
    const apps = loadConfig(
      fileOf(
        { guard: true, approvals: 2, links: { logs: "https://logs.example" }, checks },
        {
          web: {},
          cart: { namespace: "carts", guard: false, links: { wiki: "https://wiki.example" }, checks: [] },
          shop: { deployers: ["U014", "U015"], workloads: ["deployment/api", "statefulset/db"] },
        },
      ),
    );
    expect(apps.get("web")).toMatchObject({ ...SHARED, guard: true, approvals: 2, checks });
    expect(apps.get("cart")).toMatchObject({ workload: { namespace: "carts" }, guard: false, checks: [] });
    expect(apps.get("cart")?.links).toEqual({ wiki: "https://wiki.example" });
    expect(apps.get("shop")).toMatchObject({
      approvers: ["U014", "U015"],
      workloads: [{ namespace: "shop" }, { namespace: "shop" }],
    });
  });

  it("may name a Job, which is read beside the file", () => {
    const path = fileOf({ checks: [{ name: "smoke", job: "smoke.yaml" }] }, { web: {} });
    expect(() => loadConfig(path)).toThrow("defaults.checks (for apps.web): smoke.yaml: ENOENT");
    const job = { apiVersion: "batch/v1", kind: "Job", spec: { template: { spec: { containers: [{}] } } } };
    writeFileSync(join(path, "../smoke.yaml"), JSON.stringify(job));
    expect(loadConfig(path).get("web")?.checks[0]?.manifest).toMatchObject({ kind: "Job" });
  });

  it.each<[object, object | null, string]>([
    [{ aprovals: 2 }, {}, "defaults.aprovals: unknown key. Did you mean `approvals`?"],
    [{ approvers: ["alice"] }, { approvers: ["U012"] }, "defaults.approvers[0]: expected the id of a user"],
    [{ workload: "deployment/web" }, {}, "defaults.workload: no two apps can share a workload"],
    [{ workloads: ["deployment/web"] }, {}, "defaults.workloads: no two apps can share a workload"],
    [{ approvals: 2 }, { deployers: ["U012"] }, "defaults.approvals (for apps.web): needs 2, but only 1"],
    [{ approvals: 2 }, { approvals: 3 }, "apps.web.approvals: needs 3, but only 2"],
    [{ approvers: ["U012"] }, { approvers: null }, "apps.web.approvers: empty"],
    [{ steps: ["wave all 50"] }, { workload: "daemonset/web" }, "defaults.steps[0] (for apps.web): "],
    [{ steps: ["rolling all"] }, { steps: ["pause"] }, "apps.web.steps[0]: a step is one of"],
    [{ channel: undefined }, {}, "apps.web.channel: missing"],
    [{}, null, "apps.web: empty. For an app with no key of its own, write {}"],
  ])("name the place where a bad value is written: %j with %j", (defaults, web, message) => {
    const path = fileOf(defaults, { web });
    expect(() => loadConfig(path)).toThrow(`${path}: ${message}`);
  });

  it("have a mistake named once, however many apps there are", () => {
    const path = fileOf({ onFailure: "undo" }, { web: {}, cart: {} });
    expect(() => loadConfig(path)).toThrow(/^[^\n]*: defaults\.onFailure: [^\n]*$/);
  });

  it("are known to the JSON Schema, which asks each app only for what they lack", () => {
    const schema = z.fromJSONSchema(JSON.parse(schemaText()));
    const fits = (file: object) => schema.safeParse(file).success;
    const { channel, ...others } = SHARED;
    expect(fits({ apps: { web: SHARED } })).toBe(true);
    expect(fits({ defaults: SHARED, apps: { web: {}, shop: { workloads: ["deployment/a"] } } })).toBe(true);
    expect(fits({ defaults: others, apps: { web: { channel } } })).toBe(true);
    expect(fits({ defaults: others, apps: { web: { channel }, cart: {} } })).toBe(false);
    expect(fits({ apps: { web: others } })).toBe(false);
    expect(fits({ defaults: { ...SHARED, workload: "deployment/a" }, apps: { web: {} } })).toBe(false);
  });
});
