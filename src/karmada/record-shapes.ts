// Whoever may edit a policy may edit its record, so its shape is checked as it is read. Only what the code reaches into
// is named: to refuse a sound record would block an abort.
import { z } from "zod";
import { DamagedRecord, parseRecord, parseRollout } from "../planner/model/formats.js";
import { type Guard, GUARD_FORMAT } from "../planner/model/guard.js";
import type { Rollout, Workload } from "../planner/model/rollout.js";
import { unpack } from "./packing.js";
import { adapterOf } from "./workloads/index.js";

const text = z.string();
const names = z.array(text);
const count = z.int().nonnegative();
const object = z.object({});
const objects = z.array(object);
const byName = <T extends z.ZodType>(value: T): z.ZodRecord<z.ZodString, T> => z.record(text, value);

const paths = z.object({ replicas: text, updated: text, available: text, observedGeneration: text });
const custom = z.object({ apiVersion: text, kind: text, plural: text, template: text, replicas: text, status: paths });
const workload = z
  .object({ namespace: text, kind: text, name: text, custom: custom.optional() })
  .refine(hasAdapter, { path: ["kind"] });
const containers = z.array(z.object({ name: text, image: text.nullish(), env: objects.nullish() }));
const overrides = z.array(z.object({ overriders: object }));
const ownRevision = z.object({
  template: z.object({ spec: z.object({ containers, initContainers: containers.nullish() }) }),
  overrides: overrides.optional(),
  configMaps: byName(object).optional(),
  fingerprint: text,
});
const revision = ownRevision.extend({ workloads: byName(ownRevision).optional() });
const dependencies = z.array(z.object({ kind: text, name: text }));
const changes = z.array(
  z.object({ field: text, from: text.optional(), to: text.optional(), workloads: names.optional() }),
);
const release = revision.extend({
  approved: revision,
  by: text,
  source: text,
  changes,
  notes: names,
  reason: text.optional(),
  newDependencies: dependencies,
  droppedDependencies: dependencies.optional(),
});
const target = z.object({ kind: z.enum(["stable", "canary", "wave", "promoted"]), across: names.optional() });
const reason = z.object({
  code: text,
  text: text.optional(),
  clusters: names.optional(),
  to: target.optional(),
  get cause(): z.ZodOptional<z.ZodType<unknown, object>> {
    return reason.optional();
  },
});
const move = z.object({ to: target, clusters: names });
const signed = z.object({ by: text.optional() });
const step = move.extend({ kind: text, by: text, release: release.optional(), passes: object.optional() });
const desired = z.object({ generation: count, revision: count, replicas: count, earlier: objects.optional() });
const ownCluster = z.object({ stable: desired.optional(), canary: desired.optional(), traffic: object.optional() });
const results = z.array(z.object({ name: text, verdict: text, detail: text }));
const cluster = ownCluster.extend({
  workloads: byName(ownCluster).optional(),
  failure: z.object({ reason, target }).optional(),
  checks: z.object({ results, trends: byName(z.array(z.unknown())), failures: objects.optional() }).optional(),
  probe: z.object({ checks: results.optional(), jobs: objects.optional() }).optional(),
  restarts: object.optional(),
});
const ownStatus = z.object({ objects: byName(z.object({ sequence: count })), logged: byName(names) });

const rollout = z
  .object({
    id: text,
    app: text,
    channel: text,
    workload,
    workloads: z.array(workload).min(1).optional(),
    createdAt: z.number().min(0).max(8e15),
    spec: z.object({
      releases: z.array(release).min(1),
      clusters: byName(z.object({ target, skipped: text.optional() })),
      queue: z.array(step.extend({ approvals: z.array(z.object({ by: text })) })),
      path: z.array(step).optional(),
      route: z.object({ name: text, service: text, workload: text, selector: object, ports: objects }).optional(),
      waveTargets: z.array(target),
      options: object,
      finalizedBy: text.optional(),
      reason: text.optional(),
      rollbackOf: text.optional(),
      rollbackAsked: signed.extend({ clusters: names.optional(), release: release.optional() }).optional(),
      paused: signed.extend({ reason, drift: changes.optional() }).optional(),
      outcome: signed.extend({ kind: z.enum(["finalized", "aborted"]), reason: reason.optional() }).optional(),
    }),
    status: ownStatus.extend({
      workloads: byName(ownStatus).optional(),
      phase: z.enum(["open", "committing", "settling", "releasing", "removing", "closed"]),
      clusters: byName(cluster),
      summary: z.array(z.object({ name: text, target })),
      waiting: reason.extend({ stuck: names.optional() }).optional(),
      next: move.optional(),
      approvedGroups: names,
      jobs: z.array(z.object({ name: text, cluster: text, reason: reason.optional() })).optional(),
      cause: reason.optional(),
      lastGeneration: count,
      turn: count,
      lastDecision: signed.extend({ text }),
      written: names.optional(),
      rejection: text.optional(),
      degraded: z.object({ causes: byName(reason) }).optional(),
    }),
  })
  .refine(({ spec, status }) => Object.keys(spec.clusters).every((name) => Object.hasOwn(status.clusters, name)), {
    path: ["status", "clusters"],
  })
  .refine(({ workloads = [], status }) => workloads.every(({ name }) => status.workloads?.[name]), {
    path: ["status", "workloads"],
  });

const guard = z.object({
  app: text,
  workload,
  approved: revision.extend({ overrides }),
  generation: count,
  rejected: names,
});

function hasAdapter(given: Workload): boolean {
  try {
    return Boolean(adapterOf(given));
  } catch {
    return false;
  }
}

/** Returns the record itself, with the fields that the shape does not name. */
function checked<T>(shape: z.ZodType, record: T): T {
  const [issue] = shape.safeParse(record).error?.issues ?? [];
  if (issue) throw new DamagedRecord(`${issue.path.join(".").slice(0, 100)} is not as the bot writes it`);
  return record;
}

export function unpackRollout(packed: string): Rollout {
  return checked(rollout, parseRollout(unpack(packed)));
}

export function unpackGuard(packed: string): Guard {
  return checked(guard, parseRecord<Guard>(unpack(packed), GUARD_FORMAT));
}
