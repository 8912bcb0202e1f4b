// Checks a release as a command would, stores it as the app's candidate, and offers it in the channel.
import { randomBytes } from "node:crypto";
import { type AppState, appState, stateFor } from "../commands/app-state.js";
import { changeList, jobsNote, startButton } from "../commands/offers.js";
import { recordFor } from "../commands/record.js";
import { defaultStep } from "../commands/steps.js";
import { requireUpstream } from "../commands/upstream.js";
import { Refusal } from "../common/refusal.js";
import type { App } from "../config/schema.js";
import { currentRelease, type Rollout } from "../planner/model/rollout.js";
import { listOf, sentences } from "../planner/model/words.js";
import { preflight } from "../release/preflight/index.js";
import { requireFits } from "../release/preflight/size.js";
import { type Proposal, propose } from "../release/propose.js";
import type { Services } from "../services.js";
import { setCandidate } from "../store/candidates.js";
import type { AuditEntry } from "../store/commit.js";
import { originOf, withoutSecrets } from "./origin.js";
import { ApiError, type StageAnswer, type StageRequest } from "./protocol.js";
import { setStaging, stagingOf } from "./stagings.js";

export async function stage(services: Services, app: App, by: string, request: StageRequest): Promise<StageAnswer> {
  const { redis, rollouts, queues } = services;
  const id = request.id ?? randomBytes(5).toString("hex");
  const known = await stagingOf(redis, app.name, id);
  if (known) return { id, text: known.text };

  const source = `${by}, staged as ${id}`;
  const origin = originOf(request, source);
  const seen = await appState({ ...services, app });
  const proposal = await propose(seen.plane, app, origin, by);
  if (proposal.release.fingerprint === proposal.release.approved.fingerprint) {
    const others = proposal.leftOut.length > 0 ? ` Not rolled out by the bot: ${listOf(proposal.leftOut, 12)}.` : "";
    throw new Refusal(
      "idle",
      `That changes nothing: ${app.name} is on that version already. If the tag has moved, name the image by digest.${others}`,
    );
  }
  await requireUpstream({ ...services, app }, proposal.release);
  requireFits(app, [proposal.release]);
  const release = await preflight(seen, proposal.release);
  const candidate = await withoutSecrets(seen, origin);

  const open = (await rollouts.open(app.name))?.rollout;
  const [last] = await rollouts.history(app.name, 0, 1);
  const isUnderWay = open?.status.phase === "open" && currentRelease(open).fingerprint === release.fingerprint;
  const text = announcement(app, id, { ...proposal, release }, open, isUnderWay);
  const during = open && { rollout: open.id, past: open.spec.releases.length - (isUnderWay ? 1 : 0) };
  const offer = isUnderWay ? undefined : [buttonFor(stateFor(seen, release), id)];
  const at = Date.now();
  const operations = [
    setCandidate(app.name, { ...candidate, id, at, mayStart: app.autoStart && !isUnderWay }),
    ...setStaging(app.name, { id, source, fingerprint: release.fingerprint, text, after: last?.id, during }),
  ];
  const entry = { kind: "command", text, by, offer } as const;
  const result = await recordFor(services, app, entry, { operations, request: `stage/${app.name}/${id}` });
  if (result === "late") throw new ApiError(503, "unavailable", "The store was too busy. Nothing was staged.");
  if (app.autoStart) queues.reconcile.add(app.name);
  return { id, text };
}

/** Without `steps`, it is named for the one step that it takes. */
function buttonFor(seen: AppState, candidate: string): NonNullable<AuditEntry["offer"]>[0] {
  const { app } = seen;
  if (app.steps) return startButton(app, false, { candidate });
  const {
    verb,
    clusters: [cluster],
  } = defaultStep(seen);
  const [label, confirm] =
    verb === "canary"
      ? [`Start a canary in ${cluster}`, `Run one pod of this release of ${app.name} in ${cluster}.`]
      : [`Start rolling in ${cluster}`, `Replace every pod of ${app.name} in ${cluster} with this release.`];
  const value = { app: app.name, candidate, verb, cluster };
  return { action: "staged", label, value, confirm: sentences(jobsNote(app), confirm, "No other cluster changes.") };
}

function announcement(
  app: App,
  id: string,
  { release: { changes, notes }, leftOut }: Proposal,
  open: Rollout | undefined,
  isUnderWay: boolean,
): string {
  return [
    `staged a release of ${app.name}${app.context ? ` (${app.context})` : ""} as ${id}:`,
    ...changeList(changes),
    leftOut.length > 0 && `These differ in the manifest too and will stay as they are: ${listOf(leftOut, 12)}.`,
    open && (isUnderWay ? `Rollout ${open.id} carries it already.` : `It can start once rollout ${open.id} has ended.`),
    ...notes,
  ]
    .filter(Boolean)
    .join("\n");
}
