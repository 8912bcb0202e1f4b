// What the checks need of the bot's calls to the stand-ins, whose own logs would outgrow a long run.
import { onTestFinished } from "vitest";
import type { World } from "../../support/world.js";
import { isWrite } from "../support.js";

export interface Post {
  /** "card", or how many entries were posted before. */
  place: string;
  count: number;
  time: number;
  /** The channel was archived. */
  wasRefused: boolean;
}

/** A replica that was frozen as it sent a post finishes that so soon after it thaws. */
const THAW_MS = 500;

/** Returns a function that gives the posts so far, by rollout. */
export function followPosts({ slack, fleet }: World, thaws: number[]) {
  const posts = new Map<string, Post[]>();
  function drain() {
    for (const { method, ok, error, args, time } of slack.calls.splice(0)) {
      if (method !== "chat.postMessage" || !(ok || error === "is_archived")) continue;
      const { key, count } = JSON.parse(args.metadata as string).event_payload;
      const [id, place] = key.split("/");
      const earlier = posts.get(id) ?? [];
      // Slack has no idempotency key, so nothing can stop that post once another replica has made up for it.
      const isRepeated = place !== "card" && earlier.some((post) => post.place === place && !post.wasRefused);
      if (isRepeated && thaws.some((thaw) => time >= thaw && time < thaw + THAW_MS)) continue;
      posts.set(id, [...earlier, { place, count, time, wasRefused: !ok }]);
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
