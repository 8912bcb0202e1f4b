// An app whose check is a Job, beside a policy of the user's that would send every Job everywhere.
import { dump } from "js-yaml";
import { header } from "../../src/sandbox/karmada/objects.js";
import { pathOf } from "../support/fleet-api.js";
import { MEMBERS, openWorld } from "../support/world.js";

/** `own` is added to the Job's spec, and `pod` to that of its pods. */
export async function openCheck(kind: "Job" | "BroadcastJob", own: object, pod: object = {}) {
  const args = ["{{app}} in {{ cluster }}", "{{.metadata.name}}"];
  const spec = { restartPolicy: "Never", containers: [{ name: "smoke", image: "registry.example/smoke:smoke", args }] };
  const world = await openWorld({
    config: { checks: [{ name: "smoke", job: "smoke.yaml" }] },
    files: {
      "smoke.yaml": dump({
        ...header(kind),
        metadata: { name: "smoke" },
        spec: { template: { spec: { ...spec, ...pod } }, ...own },
      }),
    },
  });
  await world.ns.apply({
    ...header("PropagationPolicy"),
    metadata: { name: "all-jobs" },
    spec: { priority: 100, resourceSelectors: [header(kind)], placement: {} },
  });
  async function jobs() {
    const path = pathOf(kind, world.ns.name);
    const lists = await Promise.all(MEMBERS.map((member) => world.fleet.memberRequest(member, "GET", path)));
    const { body: pods } = await world.fleet.memberRequest("member1", "GET", pathOf("Pod", world.ns.name));
    const theirPods = pods.items.filter(({ spec }: any) => spec.containers[0].name === "smoke");
    return [...(await world.ns.list(kind)), ...lists.flatMap(({ body }) => body.items ?? []), ...theirPods];
  }
  return { ...world, jobs };
}
