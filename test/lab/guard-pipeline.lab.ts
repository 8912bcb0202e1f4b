// A pipeline that writes to Karmada and waits, with and without people in Slack.
import { expect, it } from "vitest";
import { runCli } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { API_ENV } from "../support/incident.js";
import { expectWithinLimits } from "../support/witness.js";
import type { World } from "../support/world.js";
import { appAt, delivered, everywhere, offerOf, openGuarded, shipHeld, startedTags } from "./guarded.js";
import { helmUpgrade, kubectlApply, rolloutStatus, run } from "./pipeline.js";

/** The exit code of `rollout-bot status --wait`, and what it printed. */
async function resultOf({ bot }: World) {
  const env = { ROLLOUT_URL: `http://127.0.0.1:${bot.port}`, ROLLOUT_TOKEN: API_ENV.ROLLOUT_API_TOKEN_CI };
  const cli = runCli(env, "status", "--app", APP, "--wait", "--timeout", "90s");
  return { code: await cli.exited, output: cli.output() };
}

it.for([
  ["helm upgrade", helmUpgrade],
  ["kubectl apply --server-side", kubectlApply],
] as const)("with `%s` alone, a crashing commit reaches one pod and is undone, and its fix ships", async ([, push]) => {
  // The first soak outlasts the 5 s after which such a pod crashes.
  const steps = ["canary member1 --wait 10s", "rolling all --wait 1s", "finalize"];
  const world = await openGuarded((each) => push(each, appAt("v1")), {
    config: { autoStart: true, steps },
    env: API_ENV,
  });
  const witness = world.ns.witness();

  await push(world, appAt("crash"));
  expect(await resultOf(world)).toMatchObject({ code: 2 });
  await world.ends("failed and was undone");
  expect(world.fleetPods()).toEqual(everywhere({ v1: 2 }));
  expect(await world.ask("status")).toContain("differs");

  // Once as it is, and once with another size, so that the bot is seen to have read it.
  await push(world, appAt("crash"));
  await push(world, appAt("crash", { replicas: 3 }));
  await expect.poll(world.fleetPods).toEqual(everywhere({ v1: 3 }));
  expect(await resultOf(world)).toMatchObject({ code: 2 });
  await delivered(world);
  expect(startedTags(witness)).toEqual(["crash", "v1", "v1", "v1"]);
  expectWithinLimits(witness, 2, 3);

  const fix = world.ns.witness();
  await push(world, appAt("fixed", { replicas: 3 }));
  const status = rolloutStatus(world);
  expect(await resultOf(world)).toMatchObject({ code: 0 });
  expect(world.fleetPods()).toEqual(everywhere({ fixed: 3 }));
  await status.succeeds();
  await world.ends("finalized");
  expect(new Set(startedTags(fix))).toEqual(new Set(["fixed"]));
  expectWithinLimits(fix, 3, 5);
  expect(await world.ask("status")).not.toContain("differs");
});

it("`kubectl rollout status` waits while a revision is held, at a wave and after an abort, until a finalize", async () => {
  const world = await openGuarded((each) => helmUpgrade(each, appAt("v1")));
  await rolloutStatus(world).succeeds();

  await helmUpgrade(world, appAt("v2"));
  const status = rolloutStatus(world);
  await offerOf(world, "v2");
  await delivered(world);
  await status.waits();

  await world.type("wave all 50 --wait 0");
  await world.offered(/Finalize/);
  expect(world.fleetPods()).toEqual(everywhere({ v1: 1, v2: 1 }));
  await status.waits();

  await world.click(/Abort/);
  await world.ends("aborted");
  await delivered(world);
  await status.waits();

  await helmUpgrade(world, appAt("v2", { replicas: 3 }));
  await expect.poll(world.fleetPods).toEqual(everywhere({ v1: 3 }));
  await helmUpgrade(world, appAt("v3", { replicas: 3 }));
  await offerOf(world, "v3");
  await status.waits();
  await shipHeld(world);
  await status.succeeds();
  expect(world.fleetPods()).toEqual(everywhere({ v3: 3 }));
});

it("`kubectl rollout status` succeeds after scaling, and after a write that withdraws a revision", async () => {
  const world = await openGuarded((each) => kubectlApply(each, appAt("v1")));
  await run(world, "kubectl", "scale", `deployment/${APP}`, "--replicas=3");
  await rolloutStatus(world).succeeds();
  await expect.poll(world.fleetPods).toEqual(everywhere({ v1: 3 }));

  await kubectlApply(world, appAt("v2", { replicas: 3 }));
  const status = rolloutStatus(world);
  await offerOf(world, "v2");
  await status.waits();
  await kubectlApply(world, appAt("v1", { replicas: 3 }));
  await status.succeeds();
});
