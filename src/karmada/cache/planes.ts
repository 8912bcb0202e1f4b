import type { Logger } from "pino";
import type { Workload } from "../../planner/model/rollout.js";
import { KarmadaClient } from "../../kube/client.js";
import { ControlPlane } from "./control-plane.js";
import { stemOf } from "../names.js";

interface Owner {
  name: string;
  workload: Workload;
  workloads: Workload[];
}

/** A control plane for each kubeconfig context that an app names. */
export class Planes {
  private readonly byContext = new Map<string | undefined, { plane: ControlPlane; apps: Owner[] }>();

  constructor(kubeconfig: string | undefined, apps: Owner[], log: Logger) {
    for (const context of new Set(apps.map(({ workload }) => workload.context))) {
      const owners = apps.filter(({ workload }) => workload.context === context);
      const namespaces = new Set(owners.map(({ workload }) => workload.namespace));
      this.byContext.set(context, {
        plane: new ControlPlane(
          new KarmadaClient(kubeconfig, context),
          namespaces,
          log,
          owners.flatMap(({ workloads }) => workloads),
        ),
        apps: owners,
      });
    }
  }

  of({ context }: Pick<Workload, "context">): ControlPlane {
    const plane = this.byContext.get(context)?.plane;
    if (!plane) throw new Error(`no app is configured for context ${context ?? "(current)"}`);
    return plane;
  }

  /** Why some watch is not live, if so. */
  get problem(): string | undefined {
    return [...this.byContext.values()].map(({ plane }) => plane.problemFor()).find(Boolean);
  }

  /** `onChange` hears of each app that a change may concern. */
  async start(onChange: (app: string) => void): Promise<void> {
    const starting = [...this.byContext.values()].map(({ plane, apps }) => {
      const index = new Map<string, Owner[]>();
      for (const app of apps) {
        const { namespace } = app.workload;
        const stems = app.workloads.map(({ name }) => `${namespace}/${stemOf(name)}`);
        for (const key of new Set(["/", `${namespace}/`, ...stems])) index.set(key, [...(index.get(key) ?? []), app]);
      }
      return plane.start((namespace = "", name = "") => {
        for (const app of index.get(`${namespace}/${stemOf(name)}`) ?? []) onChange(app.name);
      });
    });
    await Promise.all(starting);
  }

  async close(): Promise<void> {
    await Promise.all([...this.byContext.values()].map(({ plane }) => plane.close()));
  }
}
