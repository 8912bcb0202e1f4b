import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { loadApps } from "../../src/config/load.js";
import { readConfig } from "../../src/sandbox/demo/apps.js";
import { tempFolder } from "../install/support.js";

const template = { spec: { containers: [{ name: "smoke" }] } };
const JOB = { apiVersion: "batch/v1", kind: "Job", spec: { template } };
const BROADCAST = { ...JOB, apiVersion: "apps.kruise.io/v1alpha1", kind: "BroadcastJob" };
const APP = { namespace: "shop", channel: "C0123456789", deployers: ["U0123456789"] };

function write(job: object, apps: object = { web: { ...APP, checks: [{ name: "smoke", job: "smoke.yaml" }] } }) {
  const folder = tempFolder();
  writeFileSync(join(folder, "smoke.yaml"), JSON.stringify(job));
  writeFileSync(join(folder, "rollout.yaml"), JSON.stringify({ apps }));
  return join(folder, "rollout.yaml");
}

it.each([
  ["another kind", { ...JOB, kind: "Pod" }, "smoke.yaml: kind"],
  ["another version", { ...BROADCAST, apiVersion: "apps.kruise.io/v1beta1" }, "of apps.kruise.io/v1alpha1"],
  ["no end", { ...BROADCAST, spec: { template, completionPolicy: { type: "Never" } } }, "would never complete"],
])("refuses a check's Job of %s", (_, job, reason) => {
  expect(() => loadApps(write(job))).toThrow(reason);
});

it("drops a Job's time to live, after which Karmada would run it again", () => {
  const apps = loadApps(write({ ...JOB, spec: { template, ttlSecondsAfterFinished: 0 } }));
  expect(apps.get("web")?.checks[0]?.manifest).toEqual(JOB);
});

it("lets the demo find a check's Job from another folder", () => {
  const file = write(JOB);
  expect(readConfig(file).apps.web?.checks?.[0]?.job).toBe(join(file, "../smoke.yaml"));
});

it("refuses two kinds of one name in one namespace", () => {
  const apps = { web: APP, store: { ...APP, workload: "statefulset/web" } };
  expect(() => loadApps(write(JOB, apps))).toThrow("or one of the same name");
});
