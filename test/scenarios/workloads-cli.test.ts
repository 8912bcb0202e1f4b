import { abortFromCommandLine, drawInDemo, findByInit } from "../workloads/stories.js";
import { openWorkload, scenario } from "../workloads/world.js";

scenario(["StatefulSet", "DaemonSet"], "is found by `init`", async (kind) =>
  findByInit(await openWorkload(kind, { noBot: true })),
);

scenario(["StatefulSet"], "is found and drawn by the demo", async (kind) =>
  drawInDemo(await openWorkload(kind, { noBot: true })),
);

scenario(["StatefulSet"], "is undone by `rollout-bot abort`, unready pod and all", async (kind) =>
  abortFromCommandLine(await openWorkload(kind)),
);
