import { type Block, context, section } from "./kit.js";

export const HELP: Block[] = [
  section(
    [
      "*Start*",
      "`/rollout canary member1 --tag v2` new pods beside the old ones",
      "`/rollout rolling all --tag v2` update in place, cluster by cluster",
      "`/rollout wave all 25,50,100 --tag v2` shift pods by percentage",
      "`/rollout plan wave all --tag v2` show what would happen",
    ].join("\n"),
  ),
  section(
    [
      "*Steer*",
      "`promote [CLUSTERS]` the next step, or the release in place there",
      "`finalize` make the release the template",
      "`abort [CLUSTERS]` undo, there or everywhere",
      "`rollback [CLUSTERS]` return to the release before the last finalized one",
      "`skip CLUSTERS --reason TEXT` go on without them",
      "`pause` · `resume` · `retry` · `approve`",
      "`freeze [--for 2h] [--all] --reason TEXT` · `unfreeze`",
    ].join("\n"),
  ),
  section("*Look*\n`status` · `clusters` · `history` · `logs CLUSTER`"),
  ...context("*Clusters:* `member1,member2`, `all`, `region=eu`, a group, or for a canary `any` and `any:2`"),
  ...context(
    "*Release:* `--tag v2`, `--image REF`, `--env NAME=VALUE`, `--container NAME`. Without one: the open rollout's, the staged one, or the manifest's",
  ),
  ...context(
    "*Options:* `--app NAME`, `--wait 30s`, `--deadline 10m`, `--surge 100%`, `--unavailable 1`, `--replicas 2`, `--across-fleet`, `--emergency`, `--reason TEXT`",
  ),
];
