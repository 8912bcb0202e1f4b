import { enqueue } from "../rollout/intents.js";
import { rollbackTarget } from "../rollout/lineage.js";
import { currentRelease } from "../rollout/model.js";
import { decide } from "../rollout/pass.js";
import { PROMOTED } from "../rollout/stages.js";
import { listOf } from "../rollout/words.js";
import { requireRole } from "./access.js";
import { applyOptions, change, staleButton } from "./change.js";
import type { AppContext, Reply } from "./context.js";
import type { Command } from "./parse.js";
import { Refusal } from "./refusal.js";
import { releaseOf } from "./release.js";
import { namedClusters, survey } from "./situation.js";
import { blankRollout, opening, requireNoLostRollout } from "./start.js";
import { vetted } from "./vet.js";

/** A rollout like any other, of the previous release, that no freeze or approval holds up. */
export async function rollback(context: AppContext, { clusters: terms, options }: Command): Promise<Reply> {
  const { app, rollouts, request } = context;
  await requireRole(context, "deployers");
  const [seen, open, endings] = await Promise.all([
    survey(context),
    rollouts.open(app.name),
    rollouts.endings(app.name),
  ]);
  const last = endings.find(({ outcome }) => outcome === "finalized");
  if (request.button && (open || request.button.rollout !== last?.id))
    throw staleButton((open ?? (await rollouts.get(last?.id ?? "")))?.rollout);
  if (open)
    throw new Refusal(
      "state",
      `${app.name} has an open rollout. \`/rollout abort\` undoes that; rollback is for a finalized one.`,
    );
  await requireNoLostRollout(context, seen);
  if (!last)
    throw new Refusal("state", `The bot has finalized no release of ${app.name}, so it knows none to return to.`);
  if (last.to !== seen.workload.fingerprint) {
    throw new Refusal(
      "state",
      `The template of ${app.name} has changed outside the bot since rollout ${last.id}, and a rollback would overwrite that. Name the release instead: \`/rollout rolling all --tag TAG\`.`,
    );
  }
  const target = rollbackTarget(endings, last.to);
  const earlier = target && (await rollouts.get(target.id));
  if (!earlier)
    throw new Refusal("state", `There is no earlier release of ${app.name} that was not itself rolled back.`);

  const source = `before rollout ${earlier.rollout.id}`;
  const release = await vetted(
    seen,
    await releaseOf(seen.plane, app, currentRelease(earlier.rollout).base.template, source, request.user),
  );
  const clusters = namedClusters(context, terms.length > 0 ? terms : ["all"]);
  const text = `Rolling back to ${listOf(release.changes.map(({ field, to }) => `${field} \`${to ?? "removed"}\``))}, as it was ${source}.`;
  await change(
    context,
    (draft) => {
      const kind = clusters.length === seen.fleet.length ? "finalize" : "promote";
      enqueue(draft, {
        kind,
        to: PROMOTED,
        clusters,
        by: request.user,
        wait: options.wait,
        together: options.wait === undefined,
      });
      applyOptions(draft, options);
      decide(draft, "command", `${request.act} — ${text}`, request.user);
    },
    opening(context, { ...blankRollout(context, release), rollbackOf: last.id }),
  );
  return { kind: "text", text };
}
