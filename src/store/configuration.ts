// What replicas tell each other of the configuration. Kubernetes updates their files up to a minute or two apart.
import type { Redis } from "ioredis";
import { commit, entriesOf } from "./commit.js";
import { key } from "./redis.js";

const SKEW_SECONDS = 180;
const REFUSED = "refused";

/** A replica has just read its files, so whatever others have said of that content is over. */
export async function startWith(redis: Redis, digest: string): Promise<void> {
  await redis.multi().del(key("superseded", digest)).hset(key("configuration"), "state", digest).exec();
}

export async function supersede(redis: Redis, before: string, after: string): Promise<void> {
  await redis.multi().set(key("superseded", before), after, "EX", SKEW_SECONDS).del(key("superseded", after)).exec();
}

/** Whether another replica has lately gone from this configuration to a newer one. */
export async function isSuperseded(redis: Redis, digest: string): Promise<boolean> {
  return (await redis.exists(key("superseded", digest))) === 1;
}

/**
 * Only the first replica to reach a state records it. Channels hear of a refusal and of its end.
 * Returns the outboxes that have something to post.
 */
export async function recordConfigState(
  redis: Redis,
  { digest, isRefused, text }: { digest: string; isRefused: boolean; text: string },
  outboxes: string[],
): Promise<string[]> {
  const state = isRefused ? `${digest} ${REFUSED}` : digest;
  const before = (await redis.hget(key("configuration"), "state")) ?? "";
  if (before === state) return [];
  const outbox = isRefused || before.endsWith(REFUSED) ? outboxes : [];
  const result = await commit(redis, {
    expect: [[key("configuration"), "state", before]],
    operations: [["HSET", key("configuration"), "state", state]],
    entries: entriesOf([{ kind: isRefused ? "alert" : "decision", text }], {}, Date.now()),
    outbox,
  });
  return result === "done" ? outbox : recordConfigState(redis, { digest, isRefused, text }, outboxes);
}
