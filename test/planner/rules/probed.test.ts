import { describe, expect, test } from "vitest";
import { probedWorkloads } from "../../../src/planner/health/probed.js";
import { STABLE } from "../../../src/planner/model/targets.js";
import { unmanaged } from "../../../src/planner/replicas/desired.js";
import { cluster, given, release } from "./context.js";

const at = (revision: number, more = {}) => ({ ...unmanaged(cluster("a"), 4), revision, ...more });
const HOTFIX = { spec: { releases: [release("new"), release("fix")] } };
const probed = (member: object, made = {}, name = "a") =>
  probedWorkloads(given({ ...made, members: { a: member } }).context.rollout, name);

describe("a probe judges", () => {
  test("the workloads that have the release", () => {
    expect(probed({ stable: at(1) })).toEqual({ stable: true, canary: false });
    expect(probed({ stable: at(0), canary: at(1) })).toEqual({ stable: false, canary: true });
    expect(probed({ canary: at(1, { leaving: true }) })).toEqual({ stable: false, canary: false });
    expect(probed({ stable: at(1) }, {}, "untouched")).toEqual({ stable: false, canary: false });
  });

  test("the approved revision where a cluster is undone, and once the rollout has ended", () => {
    expect(probed({ target: STABLE, stable: at(0) }).stable).toBe(true);
    expect(probed({ target: STABLE }).stable).toBe(false);
    expect(probed({}, { status: { phase: "closed" } }).stable).toBe(true);
    expect(probed({ canary: at(0) }).canary).toBe(true);
  });

  test("no workload that a hotfix has yet to reach", () => {
    expect(probed({ stable: at(1), canary: at(1) }, HOTFIX)).toEqual({ stable: false, canary: false });
    expect(probed({ stable: at(2, { rollingFrom: 1, pods: { new: 4 } }) }, HOTFIX).stable).toBe(false);
    expect(probed({ stable: at(2, { rollingFrom: 1, pods: { fix: 1, new: 3 } }) }, HOTFIX).stable).toBe(true);
    expect(probed({ stable: at(2, { rollingFrom: 0 }) }, HOTFIX).stable).toBe(true);
  });
});
