import { expect } from "vitest";
import { dump } from "js-yaml";
import { APP } from "../support/fleet-objects.js";
import { expectObstacle, expectOtherNodesRefused, expectRefusals } from "../workloads/refusals.js";
import { scenario, openWorkload, workloadOf } from "../workloads/world.js";

scenario(["StatefulSet"], "refuses what it cannot do, with the reason", async () => {
  const manifest = workloadOf("StatefulSet", APP);
  manifest.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: "settings-2" } }];
  const world = await openWorkload("StatefulSet", {
    config: { manifest: "app.yaml" },
    files: { "app.yaml": dump(manifest) },
  });
  await world.ns.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings-2" } });

  await expectRefusals(world, {
    "canary any --tag v2": "nothing to place for `any`",
    "canary member1 --tag v2 --replicas 4": "would leave none in member1",
    "rolling all --tag v2 --surge 1": "at the pace of its own update strategy",
    "rolling all --tag v2 --unavailable 2": "at the pace of its own update strategy",
    "rolling all": "ConfigMap `settings-2`, which will not be in member1, member2. Propagate it first",
  });
  await expectObstacle(world, "StatefulSet", { rollingUpdate: { partition: 2 } }, "has a partition of its own (2)");
  await expectObstacle(
    world,
    "StatefulSet",
    { type: "OnDelete", rollingUpdate: null },
    "has the OnDelete update strategy",
  );
});

scenario(["DaemonSet"], "refuses a canary, a wave, limits that Kubernetes would reject, and OnDelete", async () => {
  const world = await openWorkload("DaemonSet");
  await expectRefusals(world, {
    "canary member1 --tag v2": "has no partition",
    "wave member1 --tag v2": "has no partition",
    "rolling all --tag v2 --surge 1": "either surges or takes pods away",
  });
  await expectObstacle(world, "DaemonSet", { type: "OnDelete" }, "has the OnDelete update strategy");
});

scenario(["StatefulSet"], "refuses a step to fewer new pods", async (kind) => {
  const world = await openWorkload(kind);
  await world.type("canary member1 --tag v2 --replicas 2");
  await world.offered(/Promote member1/);

  for (const command of ["canary member1 --replicas 1", "wave member1 25,100"])
    expect(await world.ask(command), command).toContain("has 2 new pods in member1, and a partition takes none back");
  expect(world.pods("member1")).toEqual({ v1: 2, v2: 2 });
});

scenario(["DaemonSet"], "refuses a release that chooses other nodes", expectOtherNodesRefused);
