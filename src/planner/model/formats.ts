// Every stored record is read here. Those of an earlier format are migrated, and those of a later one refused.
import { message } from "./reasons.js";
import { type Rollout, ROLLOUT_FORMAT } from "./rollout.js";
import type { Step } from "./spec.js";
import type { Target } from "./targets.js";

type Json = Record<string, unknown>;

/** No release wrote it so. The cause never quotes a value of the record. */
export class DamagedRecord extends Error {
  constructor(cause: string) {
    super(`a stored record is damaged: ${cause}`);
  }
}

function orDamaged<T>(cause: string, read: () => T): T {
  try {
    return read();
  } catch {
    throw new DamagedRecord(cause);
  }
}

export function parseRecord<T extends { format: number }>(json: string, format: T["format"]): T {
  const record = orDamaged("it is not JSON", () => JSON.parse(json) as T | null);
  if (!record || !Number.isInteger(record.format)) throw new DamagedRecord("it names no format");
  if (record.format <= format) return record;
  throw new Error(`a stored record has format ${record.format}, and this release reads ${format}: upgrade the bot`);
}

export function parseRollout(json: string): Rollout {
  const record = parseRecord<{ format: number }>(json, ROLLOUT_FORMAT);
  return record.format === 1 ? orDamaged("it is not of format 1", () => fromFormat1(json)) : (record as Rollout);
}

/** Format 1's names for the fields of the record, and of each object in it. */
const RENAMED: Record<string, Record<string, string>> = {
  record: {
    steps: "waveTargets",
    lastMove: "lastStep",
    lastToken: "lastGeneration",
    generation: "templateGeneration",
    heldSince: "batchingSince",
  },
  release: { base: "approved", carries: "newDependencies" },
  cluster: {
    base: "stable",
    copy: "canary",
    held: "readyWhenReached",
    awaySince: "unreachableSince",
    hopelessSince: "terminalSince",
    inspection: "probe",
  },
  workload: { token: "generation", release: "revision", floor: "minAvailable", ceiling: "maxReplicas" },
  objects: { copy: "canary", copyOverride: "canaryOverride", baseOverride: "stableOverride" },
};
const SPEC = [
  "releases",
  "queue",
  "lastStep",
  "waveTargets",
  "options",
  "paused",
  "outcome",
  "finalizedBy",
  "rollbackOf",
];

// oxlint-disable-next-line typescript/no-explicit-any -- format 1 has no types but these lines
type Old = any;

function renamed(object: Old, kind: string): Old {
  return (
    object &&
    Object.fromEntries(Object.entries(object as Json).map(([key, value]) => [RENAMED[kind]?.[key] ?? key, value]))
  );
}

/** Its reasons were sentences, which stay as they are. */
function fromFormat1(json: string): Rollout {
  const {
    format: _,
    id,
    app,
    channel,
    workload,
    createdAt,
    clusters,
    revisions,
    signatures,
    existing,
    ...rest
  }: Old = renamed(JSON.parse(json), "record");
  const target = (old: Old): Target => (old.kind === "shifted" ? { ...old, kind: "wave" } : old);
  const step = (old: Old): Step => ({ ...old, to: target(old.to), release: renamed(old.release, "release") });
  const reasoned = (old: Old): Old => old && { ...old, reason: message(old.reason) };
  const status: Old = {
    ...rest,
    releases: rest.releases.map((old: Old) => renamed(old, "release")),
    queue: rest.queue.map(step),
    next: rest.next && { ...rest.next, to: target(rest.next.to) },
    waveTargets: rest.waveTargets.map(target),
    paused: reasoned(rest.paused),
    outcome: reasoned(rest.outcome),
    waiting: rest.waiting && { ...rest.waiting, code: "Message" },
    logged: renamed(rest.logged, "objects"),
    summary: rest.summary.map(({ stage, condition, note, ...old }: Old) => ({
      ...old,
      target: target(stage),
      condition: condition === "away" ? "unreachable" : condition,
      note: message(note),
    })),
    clusters: {},
    objects: {},
  };
  const spec: Old = { clusters: {} };
  for (const key of SPEC) [spec[key], status[key]] = [status[key], undefined];
  for (const [key, sequence] of Object.entries(revisions as Json))
    status.objects[RENAMED.objects?.[key] ?? key] = { sequence, hash: signatures[key], exists: existing.includes(key) };
  for (const [name, old] of Object.entries(clusters as Json)) {
    const { stage, move, skipped, stable, canary, failure, probe, ...seen } = renamed(old, "cluster");
    const { hopeless: terminal, text } = probe?.problem ?? {};
    spec.clusters[name] = { target: target(stage), step: move, skipped };
    status.clusters[name] = {
      ...seen,
      stable: renamed(stable, "workload"),
      canary: renamed(canary, "workload"),
      failure: failure && { reason: message(failure.reason), target: target(failure.stage) },
      probe: probe && { ...probe, problem: text && { text, terminal } },
    };
  }
  return { format: ROLLOUT_FORMAT, id, app, channel, workload, createdAt, spec, status };
}
