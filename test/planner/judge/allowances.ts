// What the bot is not to blame for. The judge grants none of these unless the scenario names it.
export const ALLOWANCES = {
  scaling: "Someone's scaling may breach a limit and outdate a status. The bot must not widen the breach.",
  lostPods: "Pods that crash or are evicted count against neither the floor nor a status that has yet to tell of it.",
  canaryTakenOver:
    "A canary that a wave takes over stood on top of the limits, and so may the pod that takes its place.",
  lateAutoscaler: "An autoscaler that comes in mid-wave gets its count back at once, beside the pods that were moved.",
  othersRoll:
    "Someone's change to the template or their overrides rolls by the workload's own limits, beside the bot's.",
  removedObject: "When someone removes an object of the bot's, pods move with no order from it.",
  threeVersions: "Status counts the newest pods alone, so of three versions the card may mix up the two older ones.",
  overlappingSteps:
    "A wave with no soak and no check takes its next percentage on ready new pods, before the old ones have gone.",
  earlierClusters:
    "Short of finalize, a step goes on past a cluster that has died, if it does not move it and ten others succeeded later.",
  skippedCluster: "A skipped cluster gets its last orders at once, unwatched.",
};

export type Allowance = keyof typeof ALLOWANCES;

export class Violation extends Error {
  constructor(rule: string, subject: { name: string } | undefined, detail: string) {
    super(`${rule}: ${subject?.name ?? "the rollout"} ${detail}`);
  }
}
