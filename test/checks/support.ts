import type { CheckContext } from "../../src/checks/provider.js";
import { runChecks } from "../../src/checks/run.js";
import { check } from "../../src/config/checks.js";
import { newRollout } from "../../src/planner/actions/targets.js";
import type { Release } from "../../src/planner/model/release.js";

export const ODD = String.raw`a"b\c'.*`;

export function subjectOf(name = "web"): CheckContext {
  const workload = { kind: "Deployment", namespace: "shop", name };
  const rollout = newRollout({ id: "abc123", app: "web", channel: "C1", workload }, { by: "U1" } as Release, 0);
  return { rollout, cluster: "member1", labels: { odd: ODD, zone: "a/b?c" } } as CheckContext;
}

export async function run(written: object, environment = {}, more: Partial<CheckContext> = {}) {
  const context = { ...subjectOf(), environment, ...more };
  const [{ verdict, detail }] = await runChecks([check.parse({ name: "a", ...written })], context);
  return `${verdict}: ${detail}`;
}
