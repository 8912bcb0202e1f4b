import { execFileSync, spawn } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { pino } from "pino";
import { describe, expect, it, onTestFinished } from "vitest";
import { textOf } from "../../src/sandbox/slack/index.js";
import { commit, UnsureError } from "../../src/store/commit.js";
import { connect } from "../../src/store/redis.js";
import { end, freePort, printed, REDIS_SERVER, startRedisServer } from "../support/programs.js";
import { DEPLOYER } from "../support/world.js";
import {
  AOF,
  CANARY,
  WITHOUT_REDIS,
  openFastWorld,
  readiness,
  startCanary,
  startProcess,
  recordWrites,
} from "./support.js";

const silent = pino({ level: "silent" });

async function server(...args: string[]) {
  const started = await startRedisServer(...args);
  onTestFinished(() => started.close());
  return started;
}

function client(port: number) {
  const redis = new Redis(port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => redis.disconnect());
  return redis;
}

async function folder() {
  const dir = await mkdtemp(join(tmpdir(), "faults-"));
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  return dir;
}

describe.skipIf(!REDIS_SERVER)(`Redis${WITHOUT_REDIS}`, () => {
  it("may be killed: commands are refused for good meanwhile, and what Karmada did is caught up on", async () => {
    const store = await server(...AOF);
    const world = await openFastWorld({ env: { REDIS_URL: store.url } });
    await startCanary(world);
    await store.stop();
    await expect.poll(() => readiness(world.bot.port)).toMatchObject({ status: 503, slack: "ok", karmada: "ok" });
    expect(await world.ask("abort")).toContain("Nothing was changed");
    const canary = (await world.ns.list("Deployment")).find(({ metadata }) => metadata.name.includes("-rollout-"));
    await world.ns.remove("Deployment", canary.metadata.name);
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 2 });

    await store.start();
    await world.shows("Someone removed the canary workload");
    await world.click(/Resume/);
    await expect.poll(world.fleetPods).toEqual(CANARY);
    expect(world.cards()).toHaveLength(1);
    expect(await readiness(world.bot.port)).toMatchObject({ status: 200 });
  });

  it("cannot note a command while it is away, whose redelivery still moves no later rollout", async () => {
    const store = await server(...AOF);
    const world = await openFastWorld({ env: { REDIS_URL: store.url } });
    await startCanary(world);
    await store.stop();
    await expect.poll(() => readiness(world.bot.port)).toMatchObject({ status: 503 });
    let first!: Awaited<ReturnType<typeof world.type>>;
    await world.answerTo(DEPLOYER, async () => (first = await world.type("finalize --wait 0")));
    await store.start();
    await expect.poll(() => readiness(world.bot.port)).toMatchObject({ status: 200 });
    await world.type("abort");
    await world.ends("aborted");
    await world.type("canary member1 --tag v3");
    await world.offered(/Promote member1/);

    const answer = await world.answerTo(DEPLOYER, () => first.redeliver());

    expect(textOf(answer)).toMatch(/may be from before rollout \w+ was aborted, so nothing was changed/);
    expect(world.pods("member1")).toEqual({ v1: 2, v3: 1 });
  });

  it("does not run a change that waited in its socket, while it was stopped, until it was given up", async () => {
    const store = await server();
    const redis = await connect({ REDIS_URL: store.url }, silent);
    onTestFinished(() => redis.disconnect());
    await commit(redis, { entries: [], request: "first" });
    const time = redis.time.bind(redis);
    redis.time = (() => time().finally(() => store.signal("SIGSTOP"))) as typeof time;

    const change = commit(redis, { operations: [["SET", "changed", 1]], entries: [], request: "second" });
    await expect(change).rejects.toThrow(UnsureError);
    store.signal("SIGCONT");
    const witness = client(store.port);
    await expect.poll(() => witness.info("commandstats")).toMatch(/cmdstat_time:calls=4/);
    expect(await witness.get("changed")).toBeNull();
  });

  it("may refuse a change for want of memory, and the sender is told that nothing was changed", async () => {
    const store = await server();
    const redis = await connect({ REDIS_URL: store.url }, silent);
    onTestFinished(() => redis.disconnect());
    await redis.config("SET", "maxmemory", "1");
    const error = await commit(redis, { entries: [], request: "one" }).catch((caught: unknown) => caught);
    expect(String(error)).toContain("OOM");
    expect(error).not.toBeInstanceOf(UnsureError);
  });

  it("may be away when SIGTERM comes, which still ends the bot cleanly", async () => {
    const store = await server();
    const world = await openFastWorld({ noBot: true, env: { REDIS_URL: store.url } });
    const bot = await startProcess(world.env);
    await store.stop();
    bot.child.kill("SIGTERM");
    expect(await bot.exited).toBe(0);
  });

  it("makes the bot unready if it is set to evict keys later", async () => {
    const store = await server();
    const world = await openFastWorld({ env: { REDIS_URL: store.url } });
    await client(store.port).config("SET", "maxmemory-policy", "allkeys-lru");
    expect(await readiness(world.bot.port)).toMatchObject({
      status: 503,
      redis: expect.stringContaining("allkeys-lru"),
    });
  });

  it("is refused if it evicts keys, wants another password, or has no sentinel that answers", async () => {
    const store = await server("--maxmemory-policy", "allkeys-lru", "--requirepass", "right");
    const using = (password: string) => connect({ REDIS_URL: `redis://:${password}@127.0.0.1:${store.port}` }, silent);
    await expect(using("right")).rejects.toThrow(/maxmemory-policy is allkeys-lru.*Set noeviction/);
    await expect(using("mistaken")).rejects.toThrow(/^REDIS_URL: cannot use 127.0.0.1:\d+: WRONGPASS/);
    await store.stop();
    const settings = { REDIS_URL: "redis://main", REDIS_SENTINELS: `127.0.0.1:${store.port}` };
    await expect(connect(settings, silent)).rejects.toThrow(/cannot use main: All sentinels are unreachable/);
  });

  it("is reached over TLS with a password, and only with a certificate that is trusted", async () => {
    const [dir, port] = await Promise.all([folder(), freePort()]);
    const [cert, key] = [join(dir, "cert.pem"), join(dir, "key.pem")];
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
    const tls = [
      "--tls-port",
      String(port),
      "--tls-cert-file",
      cert,
      "--tls-key-file",
      key,
      "--tls-auth-clients",
      "no",
    ];
    await server(...tls, "--requirepass", "p@ss/word");
    const REDIS_URL = `rediss://:${encodeURIComponent("p@ss/word")}@127.0.0.1:${port}/2`;

    await expect(connect({ REDIS_URL }, silent)).rejects.toThrow(/self-signed certificate/);
    const world = await openFastWorld({ env: { REDIS_URL, REDIS_CA_FILE: cert } });
    await startCanary(world);
    expect(world.fleetPods()).toEqual(CANARY);
  });

  it("is followed through Sentinel when its master hangs", async () => {
    const master = await server("--repl-diskless-sync-delay", "0");
    const replica = await server("--replicaof", "127.0.0.1", String(master.port));
    const toMaster = client(master.port);
    await expect.poll(() => toMaster.info("replication")).toContain("state=online");
    const [dir, port] = await Promise.all([folder(), freePort()]);
    const settings = [
      `bind 127.0.0.1\nport ${port}\ndir ${dir}\nrequirepass watchful`,
      `sentinel monitor main 127.0.0.1 ${master.port} 1`,
      "sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 2000\n",
    ];
    await writeFile(join(dir, "sentinel.conf"), settings.join("\n"));
    const sentinel = spawn(REDIS_SERVER!, [join(dir, "sentinel.conf"), "--sentinel"]);
    onTestFinished(() => end(sentinel));
    await printed(sentinel, /\+slave/);

    const env = {
      REDIS_URL: "redis://main",
      REDIS_SENTINELS: `127.0.0.1:${port}`,
      REDIS_SENTINEL_PASSWORD: "watchful",
    };
    const world = await openFastWorld({ env });
    await startCanary(world);
    await toMaster.set("barrier", 1);
    await toMaster.wait(1, 0);
    const writes = recordWrites(world);
    master.signal("SIGSTOP");
    await printed(sentinel, /\+switch-master/);
    const toReplica = client(replica.port);
    await expect.poll(() => toReplica.client("LIST")).toContain("cmd=bzpopmin");
    await expect.poll(() => readiness(world.bot.port)).toMatchObject({ status: 200 });
    expect(writes).toEqual([]);

    await world.type("abort");
    await world.ends("aborted");
    expect(world.cards()).toHaveLength(1);
  });
});
