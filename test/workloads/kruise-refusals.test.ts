// What the bot refuses of Kruise's kinds. It does so before any controller has a say.
import { expectObstacle, expectOtherNodesRefused, expectRefusals } from "./refusals.js";
import { openWorkload, scenario } from "./world.js";

scenario(["AdvancedDaemonSet"], "refuses a release that chooses other nodes", expectOtherNodesRefused);

scenario(["CloneSet"], "refuses what InPlaceOnly cannot change", async (kind) => {
  const world = await openWorkload(kind, { spec: { updateStrategy: { type: "InPlaceOnly" } } });

  await expectRefusals(world, { "rolling all --env ROLLOUT_LABEL=v2": "is updated InPlaceOnly" });
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
});

scenario(["AdvancedStatefulSet", "AdvancedDaemonSet"], "is refused while it is paused or OnDelete", async (kind) => {
  const world = await openWorkload(kind);
  await expectObstacle(world, kind, { rollingUpdate: { paused: true } }, "is paused");
  await expectObstacle(world, kind, { type: "OnDelete", rollingUpdate: null }, "has the OnDelete update strategy");
});

scenario(["CloneSet"], "is refused while it is paused or has a partition", async () => {
  const world = await openWorkload("CloneSet");
  await expectObstacle(world, "CloneSet", { partition: "50%" }, "has a partition of its own (50%)");
  await expectObstacle(world, "CloneSet", { paused: true }, "the CloneSet is paused");
});

scenario(["SidecarSet"], "refuses any change but an image's", async () => {
  await expectRefusals(await openWorkload("SidecarSet"), {
    "rolling all --env ROLLOUT_LABEL=v2": "changes nothing but a sidecar's image",
    "rolling all --tag v2 --surge 1": "at the pace of its own update strategy",
  });
});

scenario(["AdvancedStatefulSet"], "refuses a split past reserved ordinals, and still rolls", async (kind) => {
  const world = await openWorkload(kind, { spec: { reserveOrdinals: [1] } });

  await expectRefusals(world, {
    "canary member1 --tag v2": "has `reserveOrdinals`",
    "wave all 50,100 --tag v2": "has `reserveOrdinals`",
  });
  await world.type("rolling member1 --tag v2");
  await world.offered(/Promote member2/);
});
