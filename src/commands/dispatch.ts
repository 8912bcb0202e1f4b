// The one way in for commands, clicks and forms: finds the app, runs the verb, and records what was refused.
import { redactText } from "../common/redact.js";
import { Refusal } from "../common/refusal.js";
import { didYouMean } from "../common/values.js";
import type { App } from "../config/schema.js";
import { KarmadaError } from "../kube/client.js";
import type { RolloutEvent } from "../planner/model/rollout.js";
import { listOf, namesIn } from "../planner/model/words.js";
import { hasEdits } from "../release/edit.js";
import { take } from "../store/buckets.js";
import { commit, entriesOf, UnsureError } from "../store/commit.js";
import { Redelivered } from "./change.js";
import { pending } from "./confirm.js";
import type { AppContext, Context } from "./context.js";
import { requireKindCan, withUsableLimits } from "./kinds.js";
import { type Command, isStrategy, type Verb } from "./parse/command.js";
import { NO_REPLY, type Reply } from "./reply.js";
import { abortRollout } from "./verbs/abort.js";
import { approveStep } from "./verbs/approve.js";
import { clusters } from "./verbs/clusters.js";
import { finalize } from "./verbs/finalize.js";
import { freeze } from "./verbs/freeze.js";
import { setGuard } from "./verbs/guard.js";
import { showChanges, showHistory } from "./verbs/history.js";
import { logs } from "./verbs/logs.js";
import { pauseRollout } from "./verbs/pause.js";
import { promote } from "./verbs/promote.js";
import { restart } from "./verbs/restart.js";
import { resumeRollout } from "./verbs/resume.js";
import { retryClusters } from "./verbs/retry.js";
import { rollback } from "./verbs/rollback.js";
import { skipClusters } from "./verbs/skip.js";
import { startSteps } from "./verbs/start.js";
import { showStatus } from "./verbs/status.js";
import { runStrategy } from "./verbs/strategy.js";
import { unfreeze } from "./verbs/unfreeze.js";

export const REQUESTS_A_MINUTE = 120;

type Handler = (context: AppContext, command: Command) => Promise<Reply>;

const HANDLERS: Record<Exclude<Verb, "help" | "status" | "freeze" | "unfreeze">, Handler> = {
  canary: runStrategy,
  bluegreen: runStrategy,
  rolling: runStrategy,
  wave: runStrategy,
  start: startSteps,
  restart,
  guard: setGuard,
  promote,
  finalize,
  approve: approveStep,
  abort: abortRollout,
  pause: pauseRollout,
  resume: resumeRollout,
  retry: retryClusters,
  skip: skipClusters,
  rollback,
  clusters,
  history: showHistory,
  logs,
};

/** `read` gives the command, or refuses it. */
export async function dispatch(context: Context, read: () => Command | Promise<Command>): Promise<Reply> {
  const { request, redis, log } = context;
  request.receivedAt = Date.now();
  const about: { app?: App } = {};
  const record = async (kind: RolloutEvent["kind"], text: string): Promise<boolean> => {
    const subject = { app: about.app?.name, context: about.app?.context, rollout: request.button?.rollout };
    const entries = entriesOf([{ kind, text, by: request.user }], subject, Date.now());
    return (await commit(redis, { entries, request: request.id })) !== "duplicate";
  };

  try {
    const reading = (async () => read())();
    const verb = (await reading.catch(() => undefined))?.verb;
    request.undoes = verb === "abort" || verb === "rollback";
    const wait = await take(redis, {
      name: `person:${request.user}${request.undoes ? ":undo" : ""}`,
      size: REQUESTS_A_MINUTE,
      refill: 60_000 / REQUESTS_A_MINUTE,
    });
    // Not recorded, or the limit would not protect the log.
    if (wait > 0)
      return {
        kind: "refusal",
        text: `That is over ${REQUESTS_A_MINUTE} requests a minute. Wait a second and try again.`,
      };
    const reply = await run(context, await reading, about);
    const isRecorded = reply.kind === "none" || reply.kind === "text";
    // The card answers its own buttons.
    if (isRecorded) return request.button ? NO_REPLY : reply;
    return (await record("command", request.act)) ? reply : NO_REPLY;
  } catch (error) {
    if (error instanceof Redelivered) return NO_REPLY;
    if (error instanceof UnsureError) {
      return {
        kind: "refusal",
        text: "Redis stopped answering while it took this, so it may or may not count. It will not start later. Check `/rollout status`.",
      };
    }
    const refusal = error instanceof Refusal ? error : unexpected(error as Error);
    if (refusal !== error) log.error({ cause: (error as Error).stack }, "request failed");
    const corrected = request.line && refusal.correct?.(request.line);
    const hint = corrected && corrected !== request.line ? `\nDid you mean \`/rollout ${corrected}\`?` : "";
    const text = redactText(refusal.message) + hint;
    const isFirst = await record("refusal", `${request.act} — refused (${refusal.code}): ${text}`).catch(() => true);
    return isFirst
      ? { kind: "refusal", text, since: refusal.since, mayAct: refusal.mayAct, field: refusal.field }
      : NO_REPLY;
  }
}

function unexpected(error: Error): Refusal {
  const culprit =
    error instanceof KarmadaError ? "Karmada answered" : "The bot failed, or could not reach Redis or Karmada";
  return new Refusal(
    "unavailable",
    `${culprit}: ${redactText(error.message).slice(0, 300)}\nNothing was changed; try again shortly.`,
  );
}

async function run(context: Context, command: Command, about: { app?: App }): Promise<Reply> {
  const { verb, options } = command;
  if (verb === "help") return { kind: "help", topic: command.topic };
  if (options.all && options.app) throw new Refusal("syntax", "Give `--app` or `--all`, not both.");
  const here = appsHere(context, options.app);
  if (here.length === 1) about.app = here[0];
  if (verb === "status") return showStatus(context, here);
  if (options.all && verb === "history") return showChanges(context, [...context.apps.values()], command);
  if (options.all) return (verb === "freeze" ? freeze : unfreeze)(context, [...context.apps.values()], command);

  const app = (about.app ??= await onlyCandidate(context, here, command));
  if (!app) {
    if (!isStrategy(verb))
      throw new Refusal(
        "unknown",
        `This channel has several apps: ${listOf(namesIn(here), 20)}. Name one with \`--app\`.`,
      );
    return {
      kind: "form",
      draft: await pending(context, command),
      apps: namesIn(here),
      asksRelease: !hasEdits(options),
    };
  }
  if (verb === "freeze" || verb === "unfreeze") return (verb === "freeze" ? freeze : unfreeze)(context, [app], command);
  const handler = HANDLERS[verb];
  if (context.request.undoes) {
    const { usable, note } = withUsableLimits({ ...context, app }, command);
    const reply = await handler({ ...context, app }, usable);
    return reply.kind === "text" && note ? { ...reply, text: `${reply.text}\n${note}` } : reply;
  }
  requireKindCan(app, command);
  return handler({ ...context, app }, command);
}

/** An app is operated in its own channel and nowhere else. */
function appsHere({ apps, request }: Context, named: string | undefined): App[] {
  const here = [...apps.values()].filter(({ channel }) => channel === request.channel);
  const names = namesIn(here);
  if (named && apps.has(named) && !names.includes(named))
    throw new Refusal("forbidden", `${named} is operated in its own channel, not in this one.`);
  if (here.length === 0) {
    throw new Refusal(
      "unknown",
      `No app is operated in this channel. Go to the app's channel, or set \`channel: ${request.channel}\` for it in the configuration.`,
    );
  }
  if (named && !names.includes(named))
    throw new Refusal(
      "unknown",
      `There is no app \`${named}\`.${didYouMean(named, names)} This channel has ${listOf(names, 20)}.`,
    );
  return named ? here.filter(({ name }) => name === named) : here;
}

/** A verb that steers a rollout means the only one that is open here. */
async function onlyCandidate({ rollouts }: Context, here: App[], { verb }: Command): Promise<App | undefined> {
  if (!["promote", "finalize", "approve", "abort", "pause", "resume", "retry", "skip", "logs"].includes(verb))
    return undefined;
  const open = await rollouts.openIds();
  const candidates = here.filter(({ name }) => Object.hasOwn(open, name));
  if (candidates.length === 0 && verb !== "logs")
    throw new Refusal("state", "No app of this channel has an open rollout, so nothing was changed.");
  return candidates.length === 1 ? candidates[0] : undefined;
}
