// What the checks need of the bot's calls to the stand-ins, whose own logs would outgrow a long run.
import { onTestFinished } from "vitest";
import type { World } from "../../support/world.js";
import { isWrite } from "../support.js";

export interface Post {
  /** "card", or how many entries were posted before. */
  place: string;
  count: number;
  time: number;
}

/** Returns a function that gives the posts so far, by rollout. */
export function followPosts({ slack, fleet }: World) {
  const posts = new Map<string, Post[]>();
  function drain() {
    for (const { method, ok, args, time } of slack.calls.splice(0)) {
      if (!ok || method !== "chat.postMessage") continue;
      const { key, count } = JSON.parse(args.metadata as string).event_payload;
      const [id, place] = key.split("/");
      posts.set(id, [...(posts.get(id) ?? []), { place, count, time }]);
    }
    fleet.sandbox!.requests.length = fleet.sandbox!.watches.length = 0;
    return posts;
  }
  const timer = setInterval(drain, 1000);
  onTestFinished(() => clearInterval(timer));
  return drain;
}

/** By rollout: when it first wrote to Karmada, and the revisions of its objects that it sent. */
export function followWrites(world: World) {
  const writes = new Map<string, { first: number; updates: Set<string> }>();
  world.fleet.sandbox!.intercept((request) => {
    const { method, path, body } = request;
    const id = /-rollout-(\w{6})/.exec(method === "POST" ? ((body as any).metadata?.name ?? "") : path)?.[1];
    if (!id || !isWrite(request)) return undefined;
    if (!writes.has(id)) writes.set(id, { first: Date.now(), updates: new Set() });
    const revision =
      method === "PATCH" && (body as any[]).find(({ op, path }) => op === "add" && path.endsWith("revision"));
    if (revision) writes.get(id)!.updates.add(`${path} ${revision.value}`);
    return undefined;
  });
  return writes;
}
