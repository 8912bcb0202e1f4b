// What happens to pods and releases in an incident, on the sandbox and on real Karmada alike.
import { expect } from "vitest";
import { pathOf } from "./fleet-api.js";
import { MEMBERS, type World } from "./world.js";

/** Takes a release to every cluster and finalizes it. Returns its card. */
export async function ship(world: World, tag: string) {
  const before = world.cards().length;
  await world.type(`rolling all --tag ${tag} --wait 0`);
  await expect.poll(() => world.cards().length).toBe(before + 1);
  await world.ask("finalize --wait 0");
  await world.ends("finalized");
  return world.card();
}

export async function reportPod(world: World, member: string, name: string, ready: boolean, container: object) {
  const conditions = [
    { type: "Ready", status: ready ? "True" : "False", lastTransitionTime: new Date(Date.now() - 1000).toISOString() },
  ];
  const [{ name: containerName, image }] = world.ns.pods(member).find((pod) => pod.name === name)?.spec.containers ?? [
    {},
  ];
  await world.fleet.memberRequest(member, "PATCH", `${pathOf("Pod", world.ns.name, name)}/status`, {
    status: { conditions, containerStatuses: [{ name: containerName, image, imageID: "", ready, ...container }] },
  });
}

/** Every pod that runs this tag now goes into CrashLoopBackOff. */
export async function crash(world: World, tag: string, members = MEMBERS) {
  const looping = { restartCount: 1, state: { waiting: { reason: "CrashLoopBackOff" } } };
  const pods = members.flatMap((member) =>
    world.ns.pods(member).flatMap(({ image, name }) => (image.endsWith(`:${tag}`) ? [[member, name]] : [])),
  );
  await Promise.all(pods.map(([member, name]) => reportPod(world, member, name, false, looping)));
}

/** Asks the API for CI, in a world that has `API_ENV`. */
export async function apiStatus(world: World, query = "") {
  const url = `http://127.0.0.1:${world.bot.port}/api/v1/status?app=${API_ENV.ROLLOUT_API_APPS_CI}${query}`;
  return (await fetch(url, { headers: { authorization: `Bearer ${API_ENV.ROLLOUT_API_TOKEN_CI}` } })).json() as any;
}

export const API_ENV = { ROLLOUT_API_TOKEN_CI: "t".repeat(32), ROLLOUT_API_APPS_CI: "http-probe-app" };

export const idOf = (card: string) => /rollout (\w{6})(\n|$| {2}·)/m.exec(card.split("\n").at(-1)!)![1];
