import type { Recorder } from "../karmada/members/stuck-pods.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { commit, entriesOf } from "../store/commit.js";

/** For the writes that no plan makes: a stuck pod's deletion, and a check's Job. */
export function recorderOf({ redis }: Services, { id, app, workload }: Rollout): Recorder {
  return async (write, text) => {
    const entries = entriesOf([{ kind: "write", text }], { app, context: workload.context, rollout: id }, Date.now());
    if ((await commit(redis, { entries, request: write })) === "late") throw new Error("Redis answered too late");
  };
}
