import { once } from "node:events";
import type { Socket } from "node:net";
import { createRedisCommandExecutor, RedisServerState, Resp2Server } from "js-redis-server/core";

/** An in-memory Redis inside this process, for the demo and for tests on machines without `redis-server`. */
export async function startEmbeddedRedis(): Promise<{ url: string; close(): Promise<void> }> {
  const redis = new Resp2Server({
    server: new RedisServerState({ databaseCount: 16 }),
    executor: createRedisCommandExecutor(),
  });
  const clients = new Set<Socket>();
  redis.server.on("connection", (client) => {
    clients.add(client);
    client.on("close", () => clients.delete(client));
  });
  // The library's own listen() and createRedisMock() bind every interface, and this server has no password.
  await once(redis.server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `redis://127.0.0.1:${redis.getPort()}`,
    async close() {
      const closed = redis.close();
      for (const client of clients) client.destroy();
      await closed;
    },
  };
}
