// Ways to wait until nothing more will happen, so that "nothing has happened" means something.
import { expect, vi } from "vitest";
import { APP } from "../support/fleet-objects.js";
import type { World } from "../support/world.js";

const DUE = "rollout-bot:due";
/** A rollout on the move is due again sooner than this. */
const MOVING_MS = 2500;

/** Whichever worker next plans the open rollout puts this time off. */
export const makeDue = ({ redis }: World) => redis.zadd(DUE, 1, APP);

/** True once a plan since `makeDue` has found nothing to write, inspect or wait for. */
export async function isPlanned({ redis }: World) {
  return Number((await redis.zscore(DUE, APP)) ?? Infinity) > Date.now() + MOVING_MS;
}

export const botRests = (world: World) =>
  world.until(async () => {
    expect([await isPlanned(world), await world.isReconciling()], "planned, reconciling").toEqual([true, false]);
  });

export const slackRests = ({ redis }: World) => expect.poll(() => redis.zcard("rollout-bot:undelivered")).toBe(0);

/** Waits until the members run these pods, and Karmada has heard so and changes nothing more. */
export async function fleetRests(world: World, pods: unknown) {
  let before: string[] = [];
  const look = async () => {
    const works = await world.ns.list("Work");
    const [earlier, versions] = [before, works.map(({ metadata }) => metadata.resourceVersion)];
    before = versions;
    expect(world.fleetPods()).toEqual(pods);
    for (const member of world.fleet.members) {
      const reported = works
        .filter(({ metadata }) => metadata.namespace === `karmada-es-${member}`)
        .reduce((sum, { status }) => sum + (status?.manifestStatuses?.[0]?.status?.readyReplicas ?? 0), 0);
      expect(reported, `ready pods reported by ${member}`).toBe(
        world.ns.pods(member).filter((pod) => pod.ready).length,
      );
    }
    expect(versions, "Works since the last look").toEqual(earlier);
  };
  await vi.waitFor(look, world.fleet.sandbox ? { timeout: 30_000, interval: 60 } : { timeout: 90_000, interval: 1000 });
}
