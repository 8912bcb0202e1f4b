import { expect, it } from "vitest";
import { loadApps } from "../../src/config/load.js";
import { kindsOf } from "../../src/config/schema.js";
import { fileWith } from "./files.js";

const defaults = { namespace: "shop", channel: "C0123456789", deployers: ["U0123456789"] };
const load = (apps: object) => loadApps(fileWith(JSON.stringify({ defaults, apps })));

const pod = { restartPolicy: "OnFailure", containers: [{ name: "migrate", image: "shop" }] };
const JOB = { apiVersion: "batch/v1", kind: "Job", spec: { template: { spec: pod } } };
const before = (job: object, more = {}) => ({
  name: "migrate",
  job: fileWith(JSON.stringify(job), "job.yaml"),
  ...more,
});

it("gives a Job of `before` no second try, unless it has a backoffLimit of its own", () => {
  const patient = { ...JOB, spec: { ...JOB.spec, backoffLimit: 2, ttlSecondsAfterFinished: 0 } };

  const web = load({ web: { before: [before(JOB), before(patient, { name: "seed", clusters: "each" })] } }).get("web")!;

  const template = { spec: { ...pod, restartPolicy: "Never" } };
  expect(web.before.map(({ clusters, manifest }) => [clusters, manifest.spec])).toEqual([
    ["one", { backoffLimit: 0, template }],
    ["each", { backoffLimit: 2, template }],
  ]);
  expect(kindsOf(web)).toEqual(["Deployment", "Job"]);
});

it.each([
  [
    "a BroadcastJob",
    () => [before({ ...JOB, apiVersion: "apps.kruise.io/v1alpha1", kind: "BroadcastJob" })],
    "expected a Job of batch/v1",
  ],
  [
    "no image",
    () => [before({ ...JOB, spec: { template: { spec: { containers: [{ name: "a" }] } } } })],
    "containers[0].image",
  ],
  ["a missing file", () => [{ name: "migrate", job: "gone.yaml" }], "apps.web.before: gone.yaml"],
  ["one name twice", () => [before(JOB), before(JOB)], "the name migrate is used twice"],
  ["a cluster's name", () => [before(JOB, { clusters: "member1" })], "apps.web.before[0].clusters"],
])("refuses `before` with %s", (_, jobs, cause) => {
  expect(() => load({ web: { before: jobs() } })).toThrow(cause);
});

it.each([
  [{ prod: { follows: "stagin" }, staging: {} }, "apps.prod.follows: there is no app stagin. Did you mean `staging`?"],
  [{ prod: { follows: "prod" } }, "apps.prod.follows: prod follows prod, so"],
  [{ c: { follows: "a" }, a: { follows: "b" }, b: { follows: "a" } }, "apps.a.follows: a follows b follows a, so"],
])("refuses `follows` in %j", (apps, cause) => {
  expect(() => load(apps)).toThrow(cause);
});
