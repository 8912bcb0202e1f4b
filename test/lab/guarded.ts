// A guarded app on real Karmada, as its team sees it: a pipeline, a channel and pods.
import { expect } from "vitest";
import { buttonsOf, type Message, textOf } from "../../src/sandbox/slack/index.js";
import { openFastWorld } from "../faults/support.js";
import { pathOf } from "../support/fleet-api.js";
import { APP, V1 } from "../support/fleet-objects.js";
import { sixEach } from "../support/probe-app.js";
import { CHANNEL, MEMBERS, type World, type WorldOptions } from "../support/world.js";

export const imageOf = (tag: string) => V1.replace(/v1$/, tag);
export const tagOf = ({ image }: { image: string }) => image.split(":").at(-1)!;
export const everywhere = (pods: object) => MEMBERS.map(() => pods);

/** Two pods in each member, unless told otherwise. */
export const appAt = (tag: string, options: Parameters<typeof sixEach>[0] = {}) =>
  sixEach({ replicas: 2, image: imageOf(tag), ...options });

const channelOf = (world: World) => world.slack.messages(CHANNEL).map(textOf).join("\n");
export const guardsOf = async ({ ns }: World) =>
  (await ns.list("OverridePolicy")).filter(({ metadata }) => metadata.labels?.["rollout-bot/guard"] !== undefined);

export async function expectGuarded(world: World) {
  await expect.poll(() => channelOf(world)).toMatch(new RegExp(`${APP}\\W* is guarded`));
  expect(await guardsOf(world)).toHaveLength(1);
}

/** Installs the app with the team's own tool, and leaves the bot to the caller. */
export async function openInstalled(install: (world: World) => Promise<unknown>, options: WorldOptions = {}) {
  const config = { guard: true, ...options.config };
  const world = await openFastWorld({ ...options, config, objects: [], noBot: true });
  await install(world);
  await world.ns.settled();
  return world;
}

export async function openGuarded(...args: Parameters<typeof openInstalled>) {
  const installed = await openInstalled(...args);
  const world = { ...installed, bot: await installed.runBot() };
  await expectGuarded(world);
  return world;
}

/** The latest offer that still has such a button. */
export const latestOffer = (world: World, button: RegExp) =>
  world.slack
    .messages(CHANNEL)
    .findLast((each) => textOf(each).includes("holds a new revision") && buttonsOf(each).some((b) => button.test(b)));

export function offerOf(world: World, change: string, button = /^Start/): Promise<Message> {
  return world.until(() => {
    const offer = latestOffer(world, button);
    expect(textOf(offer), channelOf(world)).toContain(change);
    return offer!;
  });
}

/** Takes the held revision to every cluster and finalizes it. */
export async function shipHeld(world: World) {
  const before = world.card()?.ts;
  await world.type("rolling all --wait 0");
  await expect.poll(() => world.card()?.ts).not.toBe(before);
  await world.click(/Finalize/);
  await world.ends("finalized");
}

/** The tags of the pods that the members have started, sorted. */
export const startedTags = (witness: ReturnType<World["ns"]["witness"]>) =>
  Object.values(witness.report())
    .flatMap(({ started }) => started.map(tagOf))
    .sort();

/**
 * Waits until all that was written so far has reached the members' controllers, so that "no pod started" means
 * something. A label on the workload goes the same way as its template, and is no revision.
 */
export async function delivered({ ns, fleet }: World, kind: "Deployment" | "StatefulSet" = "Deployment") {
  const mark = String(Date.now());
  await ns.patch(kind, APP, { metadata: { labels: { mark } } });
  for (const { name } of (await ns.get("ResourceBinding", `${APP}-${kind.toLowerCase()}`)).spec.clusters) {
    await expect
      .poll(async () => {
        const { metadata, status } = (await fleet.memberRequest(name, "GET", pathOf(kind, ns.name, APP))).body;
        return [
          metadata.labels?.mark,
          status.observedGeneration === metadata.generation,
          status.updatedReplicas === status.replicas,
        ];
      })
      .toEqual([mark, true, true]);
  }
}
