// An app with Jobs in `before`, whose ends a test decides.
import { dump } from "js-yaml";
import { header } from "../../src/sandbox/karmada/objects.js";
import { openFastWorld } from "../faults/support.js";
import { type Outcome, runJobs } from "../workloads/jobs.js";
import { pathOf } from "./fleet-api.js";
import { MEMBERS, type WorldOptions } from "./world.js";

export const NO_SOAK = {
  rolloutStrategy: { type: "Progressive", progressive: { maxConcurrency: 1, minSuccessTime: "0s" } },
};

/** The file of a Job with one container of this name. As written, Kubernetes would try it again and again. */
export function jobFile(name: string, container: object = {}, image = "registry.example/shop/http-probe") {
  const spec = { restartPolicy: "OnFailure", containers: [{ name, image, args: ["{{cluster}}"], ...container }] };
  return dump({ ...header("Job"), spec: { template: { spec } } });
}

/** `jobs` gives each one's `clusters`. A Job runs until `outcomes` has its name. */
export async function openWithJobs(jobs: Record<string, "one" | "each">, options: WorldOptions = {}) {
  const names = Object.keys(jobs);
  const world = await openFastWorld({
    ...options,
    config: {
      ...NO_SOAK,
      before: names.map((name) => ({ name, job: `${name}.yaml`, clusters: jobs[name] })),
      ...options.config,
    },
    files: { ...Object.fromEntries(names.map((name) => [`${name}.yaml`, jobFile(name)])), ...options.files },
  });
  const outcomes: Record<string, Outcome | undefined> = {};
  const runs = await runJobs(world, "Job", ({ container }) => outcomes[container]);
  return {
    ...world,
    outcomes,
    runs,
    /** Such as "migrate member1 v2". */
    ran: () => runs.map(({ container, member, image }) => `${container} ${member} ${image.split(":").at(-1)}`),
    /** In Karmada and in the members. */
    jobs: async (): Promise<any[]> => {
      const path = pathOf("Job", world.ns.name);
      const lists = await Promise.all(MEMBERS.map((member) => world.fleet.memberRequest(member, "GET", path)));
      return [...(await world.ns.list("Job")), ...lists.flatMap(({ body }) => body.items)];
    },
  };
}
