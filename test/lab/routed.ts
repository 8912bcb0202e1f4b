// An app behind real gateways, under load.
import { expect, onTestFinished } from "vitest";
import { openFastWorld } from "../faults/support.js";
import { pathOf } from "../support/fleet-api.js";
import { APP } from "../support/fleet-objects.js";
import { type Load, type LoadOptions, startLoad } from "../support/load.js";
import { routedApp, routeFor } from "../support/routed-app.js";
import { type WorldOptions } from "../support/world.js";

export const CLUSTERS = ["member1", "member2"];

export async function openRouted(options: WorldOptions & { rules?: object[] } = {}) {
  const objects = [...routedApp({ clusters: CLUSTERS, maxSurge: 2 }), ...(options.objects ?? [])];
  const world = await openFastWorld({ ...options, objects, config: { route: "web", ...options.config } });
  const { ns, fleet } = world;
  // Before the store closes.
  onTestFinished(async ({ task }) => {
    if (task.result?.state !== "fail") return;
    for (const { at, text } of await world.audit()) console.error(new Date(at).toISOString().slice(11, 23), text);
  });
  await ns.apply(routeFor(ns.name, options.rules));
  const inMember = async (member: string, kind: "HTTPRoute" | "Service" | "Deployment", name: string) =>
    (await fleet.memberRequest(member, "GET", pathOf(kind, ns.name, name))).body;

  /** Begins once the gateway serves the route. */
  async function load(member: string, loadOptions?: LoadOptions) {
    const first = startLoad(member, ns.name, { ...loadOptions, perSecond: 20 });
    await expect.poll(() => first.replies.at(-1)?.status).toBe(200);
    await first.stop();
    const steady = startLoad(member, ns.name, loadOptions);
    onTestFinished(() => steady.stop());
    return steady;
  }

  async function expectNoTrace() {
    const { rules } = (await ns.get("HTTPRoute", "web")).spec;
    for (const member of CLUSTERS) {
      expect((await inMember(member, "HTTPRoute", "web")).spec.rules).toEqual(rules);
      expect((await inMember(member, "Service", APP)).spec.selector).toEqual({ app: APP });
      expect((await inMember(member, "Deployment", APP)).spec.paused).toBeUndefined();
    }
    expect((await ns.list("Service")).filter(({ metadata }) => metadata.name.includes("-rollout-"))).toEqual([]);
  }

  return { ...world, load, inMember, expectNoTrace };
}

export async function expectShare(load: Load, tag: string, percent: number) {
  const share = (await load.shares())[tag] ?? 0;
  expect(Math.abs(share - percent), `${tag} answered ${share}%`).toBeLessThanOrEqual(percent % 100 === 0 ? 0 : 2);
}

export const tagsOf = ({ replies }: Load) => [...new Set(replies.map(({ tag = "none" }) => tag))].sort();
