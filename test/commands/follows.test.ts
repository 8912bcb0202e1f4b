import { dump } from "js-yaml";
import { expect, it } from "vitest";
import { header } from "../../src/sandbox/karmada/objects.js";
import { textOf } from "../../src/sandbox/slack/index.js";
import { holdNext, startProcess } from "../faults/support.js";
import { NO_SOAK } from "../support/before.js";
import { APP, V2 } from "../support/fleet-objects.js";
import { onePod, openFollower } from "../support/follows.js";
import { notice, notices } from "../support/guard.js";
import { API_ENV } from "../support/incident.js";
import { end } from "../support/programs.js";
import { DEPLOYER, SECOND } from "../support/world.js";

const REFUSED = "staging must run it first";
type World = Awaited<ReturnType<typeof openFollower>>;

async function ends(world: World, rollouts: number, how: "finalized" | "rolled back" = "finalized") {
  await expect.poll(() => world.cards()).toHaveLength(rollouts);
  return world.ends(how);
}

it("refuses a new image from CI and from a manifest, but no other change, and lets an emergency pass", async () => {
  const world = await openFollower({
    config: { manifest: "web.yaml", approvers: [DEPLOYER] },
    files: { "web.yaml": dump(onePod({ image: V2 })[0]) },
  });
  const staged = await fetch(`http://127.0.0.1:${world.bot.port}/api/v1/stage`, {
    method: "POST",
    headers: { authorization: `Bearer ${API_ENV.ROLLOUT_API_TOKEN_CI}` },
    body: JSON.stringify({ app: APP, tag: "v2" }),
  });
  expect([staged.status, await staged.text()]).toEqual([422, expect.stringContaining(REFUSED)]);
  expect(await world.ask("start")).toContain(REFUSED);
  expect(await world.ask("start --emergency --reason outage", SECOND)).toContain("`--emergency` is for");

  await world.type("start --emergency --reason outage");
  expect(await ends(world, 1)).toContain("As an emergency, it brings an image that staging has not finalized");
  await world.type("restart");
  await ends(world, 2);
  await world.type("rollback");
  await ends(world, 3, "rolled back");
  await world.type("start --env ROLLOUT_LABEL=other");
  await ends(world, 4);
});

it("counts no image that failed upstream or got there with no rollout, until a restart has proven it", async () => {
  const world = await openFollower();
  await world.inStaging("rolling all --tag missing --deadline 2s");
  await world.stagingNs.apply(onePod({ image: V2 })[0]);
  await expect.poll(async () => JSON.stringify(await world.audit())).toContain("changed the pod template in Karmada");

  expect(await world.ask("start --tag missing")).toContain(REFUSED);
  expect(await world.ask("start --tag v2")).toContain(REFUSED);
  await world.inStaging("restart");
  await notice(world, /staging has finalized[^]*:v2`/);
  expect(notices(world, /staging has finalized/)).toHaveLength(1);
});

it("holds a guard's revision, or an override's tag, until upstream has finalized it, and then starts it whole", async () => {
  const world = await openFollower({ config: { guard: true, autoStart: true } });
  await notice(world, /is guarded/);
  const overriders = { imageOverrider: [{ component: "Tag", operator: "replace", value: "v9" }] };
  const spec = { resourceSelectors: [{ ...header("Deployment"), name: APP }], overrideRules: [{ overriders }] };
  await world.ns.apply({ ...header("OverridePolicy"), metadata: { name: "pin" }, spec });
  await notice(world, /holds a new revision[^]*has not finalized `.*:v9`/);
  await world.ns.remove("OverridePolicy", "pin");

  const [deployment] = onePod({ image: V2 });
  deployment.spec.template.spec.containers[0].env[0].value = "from Git";
  await world.ns.apply(deployment);
  const held = await notice(world, /holds a new revision[^]*has not finalized `.*:v2`/);
  expect(textOf(await world.answerTo(DEPLOYER, () => world.slack.click(DEPLOYER, held, /Start/)))).toContain(REFUSED);
  await world.inStaging("start --tag v2");

  await ends(world, 1);
  await expect.poll(() => world.ns.pods("member1")).toMatchObject([{ image: V2, env: { ROLLOUT_LABEL: "from Git" } }]);
});

it("starts by itself down a chain, across a worker that is killed between two apps", async () => {
  const world = await openFollower({
    noBot: true,
    objects: [...onePod(), ...onePod({ name: "last" })],
    config: { autoStart: true },
    otherApps: { last: { follows: APP, autoStart: true, steps: ["finalize"], ...NO_SOAK } },
  });
  const [worker] = await Promise.all([startProcess(world.env, "worker"), world.runBot("slack")]);
  await expect.poll(() => world.redis.hlen("rollout-bot:followed")).toBe(2);
  const offering = holdNext(world, ({ query }) => query.has("dryRun"));
  await world.type("start --tag v2", DEPLOYER, "C0OTHER");
  await offering.arrived;
  await end(worker.child);
  offering.release();
  expect(await world.ask("start --app last --tag v2")).toContain(`${APP} must run it first`);

  await world.runBot("worker");

  await ends(world, 2);
  await expect.poll(() => world.pods("member1")).toEqual({ v2: 2 });
  expect(notices(world, /has finalized rollout/)).toHaveLength(2);
});

it("pauses a rollout of an image that upstream rolls back, and undoes nothing unasked", async () => {
  const world = await openFollower({ config: { autoStart: true, steps: ["canary member1 --wait 1h", "finalize"] } });
  await world.inStaging("start --tag v2");
  await world.shows("Soaking member1");

  await world.inStaging("rollback");

  await world.shows(/paused by the bot[^]*staging has rolled back `.*:v2`/);
  expect(world.pods("member1")).toEqual({ v1: 1, v2: 1 });
  await world.click(/Abort/);
  await world.ends("aborted");
});

it("offers each repository's image to all workloads and containers, and says where that is ambiguous", async () => {
  const withProxy = (name: string, proxy: string) => {
    const objects = onePod({ name });
    objects[0].spec.template.spec.initContainers = [{ name: "proxy", image: proxy }];
    return objects;
  };
  const workloads = [`deployment/${APP}`, "deployment/worker"];
  const world = await openFollower({
    config: { workloads },
    objects: [...withProxy(APP, "docker.io/library/envoy:1"), ...withProxy("worker", "registry.example/own:1")],
    staging: { workloads },
    stagingObjects: [...withProxy(APP, "envoy:2"), ...onePod({ name: "worker" })],
  });
  const images = () => world.ns.pods("member1").map(({ image, spec }) => `${image} ${spec.initContainers[0].image}`);

  await world.inStaging("start --tag v2");
  await world.slack.click(DEPLOYER, await notice(world, /staging has finalized/), /Start/);

  await world.ends("finalized");
  await expect.poll(() => images().sort()).toEqual([`${V2} envoy:2`, `${V2} registry.example/own:1`]);
  await world.inStaging("start --tag v3 --container worker");
  await notice(world, /cannot be offered its images. It runs several images of .*http-probe/);
});
