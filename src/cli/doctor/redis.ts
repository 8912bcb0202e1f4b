import { pino } from "pino";
import { type Environment, readStorageSettings } from "../../config/environment.js";
import { connect, serverInfo } from "../../store/redis.js";
import { fault, type Finding, ok, warning } from "./finding.js";

const NEARLY_FULL = 0.8;

export async function* checkRedis(environment: Environment): AsyncGenerator<Finding> {
  // This refuses a Redis that evicts, as the bot's start does.
  const redis = await connect(readStorageSettings(environment), pino({ level: "silent" }));
  try {
    const info = await serverInfo(redis);
    yield info.maxmemory_policy
      ? ok(`Redis ${info.redis_version} answers and evicts nothing.`)
      : warning("Redis does not say whether it evicts keys.", "See that its maxmemory-policy is noeviction.");
    if (info.role === "slave")
      yield fault("This is a replica, which takes no writes.", "Point REDIS_URL at the master.");
    if (Number(info.maxmemory) > 0 && Number(info.used_memory) > NEARLY_FULL * Number(info.maxmemory))
      yield warning(`Redis uses ${info.used_memory_human} of ${info.maxmemory_human}.`, "Raise its maxmemory.");

    const fix = "Set `appendonly yes`, with its folder on a lasting disk.";
    if (info.aof_enabled === "1") {
      yield info.aof_last_write_status === "err"
        ? fault("Redis cannot write its append-only file.", "Free or enlarge its disk.")
        : ok("Redis keeps an append-only file.");
      return;
    }
    // Hosted services often forbid CONFIG, and persist in ways of their own.
    const [, snapshots] = (await redis.config("GET", "save").catch(() => [])) as string[];
    yield snapshots === ""
      ? fault("Redis persists nothing, so its restart would lose the audit log and the history.", fix)
      : warning("Redis has no append-only file, so a crash may lose all since its last snapshot.", fix);
  } finally {
    redis.disconnect();
  }
}
