import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { KarmadaClient } from "../../kube/client.js";
import { groupBy } from "../../planner/model/group-by.js";
import type { Workload } from "../../planner/model/rollout.js";
import { stemOf } from "../names.js";
import { ControlPlane } from "./control-plane.js";

/** Longer than a job or a command runs, so that none loses its watches or its connection. */
const RETIRE_MS = 120_000;
const CATCH_UP = { tries: 100, everyMs: 100 };

interface Owner {
  name: string;
  context?: string;
  workload: Workload;
  workloads: Workload[];
  guard?: boolean;
}

/** What one configuration needs of one kubeconfig context. */
interface Watched {
  plane: ControlPlane;
  workloads: Workload[];
  guarded: Workload[];
  /** Apps, by the "namespace/stem" of a change that may concern them. */
  index: Map<string, { name: string }[]>;
}

interface Generation {
  apps: Set<object>;
  byContext: Map<string | undefined, Watched>;
}

/** A control plane for each kubeconfig context that an app names. */
export class Planes {
  private current: Generation;
  private readonly retiring = new Set<Generation>();
  private readonly open = new Set<ControlPlane>();
  private readonly stop = new AbortController();
  private onChange: (app: string) => void = () => {};

  constructor(
    private readonly kubeconfig: string | undefined,
    apps: Owner[],
    private readonly log: Logger,
  ) {
    this.current = this.generationFor(apps, new Map());
  }

  /** Whoever still holds an app of an earlier configuration gets the watches that were made for it. */
  of(app: Pick<Workload, "context">): ControlPlane {
    const { byContext } = [this.current, ...this.retiring].find(({ apps }) => apps.has(app)) ?? this.current;
    const plane = byContext.get(app.context)?.plane;
    if (!plane) throw new Error(`no app is configured for context ${app.context ?? "(current)"}`);
    return plane;
  }

  /** Why some watch is not live, if so. */
  get problem(): string | undefined {
    return planesOf(this.current)
      .map((plane) => plane.problemFor())
      .find(Boolean);
  }

  /** `onChange` hears of each app that a change may concern. */
  async start(onChange: (app: string) => void): Promise<void> {
    this.onChange = onChange;
    await this.startPlanes(this.current, []);
  }

  /**
   * A context whose workloads differ gets new watches beside the old, which serve until the new have caught up.
   * Nothing changes if this throws, or `lastCheck` does.
   */
  async switchTo(apps: Owner[], lastCheck: () => Promise<void>): Promise<void> {
    this.stop.signal.throwIfAborted();
    const [before, known] = [this.current, [...this.open]];
    try {
      const next = this.generationFor(apps, before.byContext);
      await this.startPlanes(next, known);
      for (let tries = 1, lag; (lag = lagOf(next, before)); tries++) {
        if (tries === CATCH_UP.tries) throw new Error(`its watches of Karmada do not come up: ${lag}`);
        await sleep(CATCH_UP.everyMs, undefined, { signal: this.stop.signal });
      }
      await lastCheck();
      this.current = next;
    } catch (error) {
      this.closeUnused([...this.open].filter((plane) => !known.includes(plane)));
      throw error;
    }
    this.retiring.add(before);
    setTimeout(() => this.retiring.delete(before) && this.closeUnused(planesOf(before)), RETIRE_MS).unref();
  }

  async close(): Promise<void> {
    this.stop.abort();
    await Promise.all([...this.open].map((plane) => plane.close()));
  }

  private generationFor(apps: Owner[], known: Generation["byContext"]): Generation {
    const byContext: Generation["byContext"] = new Map();
    for (const context of new Set(apps.map((app) => app.context))) {
      const owners = apps.filter((app) => app.context === context);
      const workloads = owners.flatMap((app) => app.workloads);
      const same = known.get(context);
      // A guard outlives its key for as long as it holds something.
      const wasGuarded = (workload: Workload): boolean => includes(same?.guarded, workload);
      const guarded = owners.flatMap((app) => app.workloads.filter((workload) => app.guard || wasGuarded(workload)));
      const isSame =
        same &&
        isDeepStrictEqual([new Set(same.workloads), new Set(same.guarded)], [new Set(workloads), new Set(guarded)]);
      const plane = isSame ? same.plane : this.newPlane(context, workloads, guarded);
      byContext.set(context, { plane, workloads, guarded, index: indexOf(owners) });
    }
    return { apps: new Set(apps), byContext };
  }

  private newPlane(context: string | undefined, workloads: Workload[], guarded: Workload[]): ControlPlane {
    const namespaces = new Set(workloads.map(({ namespace }) => namespace));
    const plane = new ControlPlane(
      new KarmadaClient(this.kubeconfig, context),
      namespaces,
      this.log,
      workloads,
      guarded,
    );
    this.open.add(plane);
    return plane;
  }

  private async startPlanes({ byContext }: Generation, running: ControlPlane[]): Promise<void> {
    const starting = [...byContext]
      .filter(([, { plane }]) => !running.includes(plane))
      .map(([context, { plane }]) =>
        plane.start((namespace = "", name = "") => {
          const watched = this.current.byContext.get(context);
          if (watched?.plane !== plane) return;
          for (const app of watched.index.get(`${namespace}/${stemOf(name)}`) ?? []) this.onChange(app.name);
        }),
      );
    await Promise.all(starting);
  }

  private closeUnused(planes: ControlPlane[]): void {
    const used = [this.current, ...this.retiring].flatMap(planesOf);
    for (const plane of planes) if (!used.includes(plane) && this.open.delete(plane)) void plane.close();
  }
}

function includes(workloads: Workload[] | undefined, workload: Workload): boolean {
  return workloads?.some((each) => isDeepStrictEqual(each, workload)) ?? false;
}

function planesOf({ byContext }: Generation): ControlPlane[] {
  return [...byContext.values()].map(({ plane }) => plane);
}

function indexOf(apps: Owner[]): Watched["index"] {
  const entries = apps.flatMap(({ name, workload: { namespace }, workloads }) => {
    const stems = workloads.map((workload) => `${namespace}/${stemOf(workload.name)}`);
    return [...new Set(["/", `${namespace}/`, ...stems])].map((key) => ({ key, name }));
  });
  return groupBy(entries, ({ key }) => key);
}

/** What the old watches see of a workload that stays, and the new ones do not yet. */
function lagOf(next: Generation, before: Generation): string | undefined {
  for (const [context, { plane, workloads }] of next.byContext) {
    const old = before.byContext.get(context);
    for (const workload of workloads) {
      if (!old || !includes(old.workloads, workload) || old.plane.problemFor(workload)) continue;
      const hears = ({ members }: ControlPlane, cluster: string): boolean =>
        members.get(workload.kind)?.get(cluster, workload) !== undefined;
      const [silent] = plane.clusters.entries("").find(([name]) => hears(old.plane, name) && !hears(plane, name)) ?? [];
      const lag = plane.problemFor(workload) ?? (silent && `${silent} does not answer`);
      if (lag) return lag;
    }
  }
  return undefined;
}
