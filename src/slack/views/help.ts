import { optionsOf, type TypedVerb } from "../../commands/parse/command.js";
import type { Options } from "../../commands/parse/options.js";
import { type Block, context, section } from "./kit.js";

const VERBS: Record<Exclude<TypedVerb, "help">, [usage: string, meaning: string]> = {
  start: ["start", "run the app's steps with the release that waits"],
  restart: ["restart [CLUSTERS]", "replace the pods with new ones of the same version"],
  canary: ["canary member1 --tag v2", "start new pods beside the old ones"],
  bluegreen: [
    "bluegreen member1 --tag v2",
    "with a route: start a full set of new pods to preview; `promote` switches",
  ],
  rolling: ["rolling all --tag v2", "replace every pod, cluster by cluster"],
  wave: ["wave all 25,50,100 --tag v2", "replace pods by percentage; with a route, shift requests"],
  promote: ["promote [CLUSTERS]", "take the step that the card offers, or replace every pod there"],
  finalize: ["finalize", "replace every remaining pod, and save the release in Karmada"],
  approve: ["approve", "approve the step that waits"],
  pause: ["pause", "start no further cluster or step"],
  resume: ["resume", "go on after a pause"],
  retry: ["retry", "try the failed clusters again"],
  skip: ["skip CLUSTERS --reason TEXT", "go on without them"],
  abort: ["abort [CLUSTERS]", "bring the old version back, there or everywhere"],
  rollback: ["rollback [CLUSTERS]", "return to the release before the last finalized one"],
  freeze: ["freeze --reason TEXT", "stop releases; abort and rollback still work"],
  unfreeze: ["unfreeze", "lift a freeze"],
  status: ["status", "what this channel's apps run"],
  clusters: ["clusters", "an app's clusters and their labels"],
  history: ["history", "past rollouts"],
  logs: ["logs CLUSTER", "the last lines of a new pod"],
};

const OPTIONS: Record<keyof Options, [value: string, meaning: string]> = {
  tag: ["v2", "the image's new tag or digest"],
  image: ["REF", "a whole new image"],
  env: ["NAME=VALUE", "set a variable; may be repeated"],
  container: ["NAME", "the container to change, where the pod has several"],
  replicas: ["2", "canary pods in each cluster, 1 by default"],
  weight: ["1", "with a route: the percentage of requests, 5 by default"],
  header: ["x-canary=1", "with a route: requests with this header go to the new pods"],
  "across-fleet": ["", "percentages are of all the clusters' pods together"],
  wait: ["10m", "go on by itself after this long in good health"],
  deadline: ["10m", "time for each cluster to become healthy"],
  surge: ["100%", "extra pods allowed, in place of `maxSurge`"],
  unavailable: ["1", "missing pods allowed, in place of `maxUnavailable`"],
  emergency: ["", "pass the freezes in force, and for some people approvals; needs `--reason`"],
  policies: ["", "with `plan`, show the policies as YAML"],
  for: ["2h", "lift it after this long"],
  all: ["", "every app in which you have a role"],
  page: ["2", "older rollouts"],
  since: ["6h", "only what ended within this time; with `--all`, a day by default"],
  at: ["02:00", "start when your clock next shows this"],
  app: ["NAME", "the app, where the channel has several"],
  reason: ["TEXT", "for the record"],
};

const CLUSTERS = "*Clusters:* `member1,member2`, `all`, `region=eu`, a group, or for a canary `any` and `any:2`";

function verbLines(...verbs: (keyof typeof VERBS)[]): string {
  return verbs.map((verb) => `\`/rollout ${VERBS[verb][0]}\` ${VERBS[verb][1]}`).join("\n");
}

export function helpBlocks(verb: TypedVerb | undefined): Block[] {
  if (verb && verb !== "help") {
    const options = optionsOf(verb).map((name) => `\`${`--${name} ${OPTIONS[name][0]}`.trim()}\` ${OPTIONS[name][1]}`);
    return [
      section([verbLines(verb), "", ...options].join("\n")),
      ...context(/member1|all|CLUSTER/.test(VERBS[verb][0]) && CLUSTERS),
    ];
  }
  return [
    section(
      `*Start*\n${verbLines("start", "canary", "bluegreen", "rolling", "wave", "restart")}\n\`/rollout plan wave all --tag v2\` show what would happen`,
    ),
    section(`*Steer*\n${verbLines("promote", "finalize", "approve", "pause", "resume", "retry", "skip")}`),
    section(`*Go back*\n${verbLines("abort", "rollback", "freeze", "unfreeze")}`),
    section(`*Look*\n${verbLines("status", "clusters", "history", "logs")}`),
    ...context(CLUSTERS),
    ...context(
      "*Release:* without `--tag`, `--image` or `--env`, the open rollout's, the one that the guard holds, the staged one, or the manifest's",
    ),
    ...context("*Options:* `/rollout help wave` explains those of `wave`, and so on"),
  ];
}
