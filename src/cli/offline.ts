// What `abort` and `unguard` share. They have only a kubeconfig, so they find an app by what its objects say.
import { didYouMean } from "../common/values.js";
import type { Workload } from "../planner/model/rollout.js";
import { listOf } from "../planner/model/words.js";

export interface OfflineOptions {
  app: string;
  namespace?: string;
  kubeconfig?: string;
  context?: string;
  skip?: string;
}

/** Two bots on one Karmada may each have an app of that name. `what` is for the error: "guard". */
export function ofApp<T extends { app: string; workload: Workload }>(
  all: T[],
  options: OfflineOptions,
  what: string,
): [T, ...T[]] {
  const { app, namespace } = options;
  const near = all.filter(({ workload }) => namespace === undefined || workload.namespace === namespace);
  const [first, ...others] = near.filter((each) => each.app === app);
  const hint = didYouMean(
    app,
    near.map((each) => each.app),
  );
  if (!first)
    throw new Error(
      `Karmada has no ${what} of ${app}${namespace ? ` in ${namespace}` : ""}; nothing was changed.${hint}`,
    );
  const namespaces = [...new Set([first, ...others].map(({ workload }) => workload.namespace))];
  if (namespaces.length > 1)
    throw new Error(`there is an app ${app} in ${listOf(namespaces)}. Name one with --namespace; nothing was changed`);
  return [first, ...others];
}
