import { describe, expect, it } from "vitest";
import { loadApps } from "../../src/config/load.js";
import { transformWork } from "../../src/karmada/cache/transforms.js";
import { adapterOf } from "../../src/karmada/workloads/index.js";
import { fileWith } from "../config/files.js";
import { BAKERY, bakery } from "./custom-kind.js";

const WEB_APP = { apiVersion: "example.io/v1", kind: "WebApp" };

function workloadWith(kinds: object[], workload = "webapp/web") {
  const web = { namespace: "shop", channel: "C012", deployers: ["U012"], workload };
  return loadApps(fileWith(JSON.stringify({ kinds, apps: { web } }))).get("web")!.workload;
}

describe("a custom kind's description", () => {
  it("goes with its workload, and by default has a Deployment's fields", () => {
    const status = { available: ".status.readyReplicas" };
    expect(workloadWith([{ ...WEB_APP, template: ".spec.pod", status }]).custom).toEqual({
      ...WEB_APP,
      plural: "webapps",
      template: "spec.pod",
      replicas: "spec.replicas",
      status: {
        replicas: "replicas",
        updated: "updatedReplicas",
        available: "readyReplicas",
        observedGeneration: "observedGeneration",
      },
    });
  });

  it.each<[object[], string]>([
    [[], "apps.web.workload: expected KIND/NAME, where KIND is one of deployment,"],
    [[WEB_APP, WEB_APP], "kinds: a kind is described twice"],
    [[{ ...WEB_APP, apiVersion: "v1" }], "kinds[0].apiVersion: expected GROUP/VERSION"],
    [[{ ...WEB_APP, kind: "Service" }], "kinds[0].kind: the bot would take it for a kind that it knows"],
    [[{ ...WEB_APP, template: "spec.groups[0].template" }], "kinds[0].template: expected a dotted path"],
    [[{ ...WEB_APP, status: { updated: "replicas" } }], "kinds[0].status: each needs a field of its own"],
    [[{ ...WEB_APP, status: { observedGeneration: "generation" } }], "kinds[0].status: each needs a field of its own"],
  ])("is refused with its place and cause: %j", (kinds, message) => {
    expect(() => workloadWith(kinds)).toThrow(message);
  });
});

describe("a custom kind's Work", () => {
  const adapter = adapterOf({ kind: BAKERY.kind, custom: BAKERY });
  const WHOLE = { seen: "3", generation: 3, resourceTemplateGeneration: 7, pods: { all: 2, fresh: 2, ready: 2 } };
  const read = (status: object, health = "Healthy") => {
    const work = { status: { manifestStatuses: [{ health, status: { ...WHOLE, ...status } }] } };
    return transformWork(adapter, work as any, bakery("web") as any);
  };

  it("is read by the described fields", () => {
    expect(read({})).toMatchObject({ observedGeneration: 7, size: 2, updated: 2, available: 2, unproven: [] });
  });

  it.each([{ seen: "2" }, { seen: undefined, generation: undefined }, { resourceTemplateGeneration: undefined }])(
    "proves no arrival with %o",
    (status) => expect(read(status).observedGeneration).toBe(0),
  );

  it("tells of a controller that is behind, and of a health script that fails", () => {
    expect(read({ seen: "2" }, "Unknown").unproven).toEqual([
      expect.stringContaining("`healthInterpretation` fails"),
      expect.stringContaining("`status.seen` is behind"),
    ]);
  });

  it("lacks a count only while it is healthy, because controllers leave out a 0", () => {
    const pods = { all: 2, fresh: 2 };
    expect(read({ pods }).unproven).toEqual(["Karmada reflects no `status.pods.ready`"]);
    expect(read({ pods }, "Unhealthy")).toMatchObject({ available: 0, healthy: false, unproven: [] });
  });
});
