// The edges of a route that random stories seldom reach. The judge holds each run to guarantee 11 as well.
import { expect, test } from "vitest";
import { explain } from "../../src/planner/model/reasons.js";
import { type Setup, World } from "./model/world.js";
import { running } from "./reading.js";

const routed = (setup: Setup = {}) => new World({ sizes: [4], routed: true, ...setup });
const weightIn = (world: World) => world.members[0].network!.share.weight;
const noteIn = (world: World) => explain(world.rollout.status.summary[0].note);

test("an abort's first write is the route alone, even after promotion, and no old pod is replaced", () => {
  const world = routed().play("bluegreen member1", "promote");
  const [old, before] = [world.members[0].stable.pods, world.bot.writes.length];
  expect([weightIn(world), running(world)]).toEqual([100, ["00001111"]]);
  world.play("abort &", "sleep 2.5");
  expect(world.bot.writes.slice(before)).toEqual([{ action: "update", object: "routeOverride" }]);
  expect([weightIn(world), running(world)]).toEqual([0, ["00001111"]]);
  world.settle();
  expect(world.members[0].pods).toEqual(old);
});

test("the canary keeps its size when an autoscaler takes the idle old pods away", () => {
  const world = routed({ autoscaler: "member", allow: ["scaling"] }).play("wave member1 100", "scale 1", "sleep 20");
  expect(running(world)).toEqual(["01111"]);
});

test("requests stay with the release while no old pod is ready, until someone skips the cluster", () => {
  const world = routed({ sizes: [4, 4], allow: ["lostPods", "skippedCluster"] }).play("wave all 100");
  world.members[0].crash(0);
  world.play("sleep 1", "abort member1 &", "sleep 20");
  expect([weightIn(world), noteIn(world)]).toEqual([100, "no old pod is ready, so requests stay with the release"]);
  world.play("skip member1 --reason either &", "sleep 5");
  expect(weightIn(world)).toBe(0);
});

test("a route's override that someone removed sends no request again before a resume", () => {
  const world = routed({ allow: ["removedObject"] }).play("wave member1 50", "remove routeOverride", "sleep 60");
  expect([weightIn(world), world.rollout.spec.paused?.reason.code]).toEqual([0, "ObjectsRemoved"]);
  expect(weightIn(world.play("resume"))).toBe(50);
});

test("an edit of the route pauses the steps, and leaves the weight as it is", () => {
  const world = routed().play("wave member1 10,50 --wait 60 &", "sleep 20", "reroute &", "sleep 120");
  expect([weightIn(world), world.rollout.spec.paused?.reason.code]).toEqual([10, "RouteChanged"]);
  expect(weightIn(world.play("resume"))).toBe(50);
});

test("a member that cannot be watched keeps its new pods through an abort, and the card says why", () => {
  const world = routed().play("wave member1 50", "cut member1", "abort &", "sleep 2");
  expect([running(world), noteIn(world)]).toEqual([["000011"], "no answer"]);
});
