// Buttons and forms become the commands that could have been typed, so that one set of rules covers all three.
import { z } from "zod";
import { Refusal } from "../../common/refusal.js";
import { hasEdits } from "../../release/edit.js";
import { loadDraft } from "../../store/drafts.js";
import { staleButton } from "../change.js";
import type { Pending } from "../confirm.js";
import type { Context } from "../context.js";
import { bare, type Command } from "./command.js";
import { checkOptions, type Options } from "./options.js";
import { asRecorded, tidy } from "./text.js";

const onCard = z.object({
  rollout: z.string(),
  turn: z.int(),
  gate: z.string().optional(),
  clusters: z.array(z.string()).default([]),
});
const cardVerb = z.enum([
  "promote",
  "finalize",
  "abort",
  "pause",
  "resume",
  "retry",
  "skip",
  "approve",
  "rollback",
  "logs",
]);
const paging = z.object({ app: z.string(), page: z.int().min(1) });
const staged = z.object({
  app: z.string(),
  candidate: z.string(),
  verb: z.enum(["canary", "rolling"]),
  cluster: z.string(),
});
const offered = z.object({ app: z.string(), revision: z.string().optional(), candidate: z.string().optional() });
const drafted = z.object({ draft: z.string() });

/** Also notes on the request what the button was drawn for. */
export async function commandOfClick(context: Context, action: string, value: string | undefined): Promise<Command> {
  const { request, rollouts } = context;
  const carried = JSON.parse(value ?? "null") as unknown;
  if (action === "older" || action === "newer") return bare("history", { options: paging.parse(carried) });
  if (action === "confirm") {
    const { command, agreed, act, offer } = await requirePending(context, drafted.parse(carried).draft);
    Object.assign(request, { agreed, offer, act: `${act} and ${request.act}` });
    return command;
  }
  if (action === "policies") {
    const { command, offer } = await requirePending(context, drafted.parse(carried).draft);
    request.offer = offer;
    return { ...command, preview: true, options: { ...command.options, policies: true } };
  }
  if (action === "start" || action === "guard") {
    const { app, ...offer } = offered.parse(carried);
    request.offer = offer;
    return bare(action, { options: { app } });
  }
  if (action === "staged") {
    const { app, candidate, verb, cluster } = staged.parse(carried);
    const open = (await rollouts.open(app))?.rollout;
    if (open)
      throw new Refusal(
        "stale",
        `${app} has an open rollout, so the staged release was not started.`,
        open.status.lastDecision,
      );
    request.offer = { candidate };
    return bare(verb, { clusters: [cluster], options: { app } });
  }
  const verb = cardVerb.parse(action);
  const { clusters, ...button } = onCard.parse(carried);
  request.button = button;
  const rollout = (await rollouts.get(button.rollout))?.rollout;
  if (!rollout) throw staleButton(undefined);
  const reason = verb === "skip" ? "skipped from the card" : undefined;
  return bare(verb, { clusters, options: { app: rollout.app, reason } });
}

export async function requirePending({ redis }: Pick<Context, "redis">, id: string): Promise<Pending> {
  const pending = await loadDraft<Pending>(redis, id);
  if (!pending)
    throw new Refusal("stale", "That is more than a day old, so nothing was started. Type the command again.");
  return pending;
}

/** Returns the form's options and how to tell of them, or what is wrong by field. */
export function readForm(
  fields: Record<string, string | undefined>,
): { options: Options; told: string } | { errors: Record<string, string> } {
  const lines = (text = ""): string[] => text.split("\n").map(tidy).filter(Boolean);
  const given = Object.entries(fields).flatMap(([name, text]): [string, string | string[]][] =>
    lines(text).length > 0 ? [[name, name === "env" ? lines(text) : lines(text).join(" ")]] : [],
  );
  const options: Options = {};
  for (const [name, value] of given) {
    try {
      Object.assign(options, checkOptions({ [name]: value }));
    } catch (error) {
      return { errors: { [name]: (error as Refusal).message.replace(/^`--\w+`: /, "").replaceAll("`", "") } };
    }
  }
  if (!("app" in fields) && !hasEdits(options)) return { errors: { tag: "Give a tag, an image or a variable." } };
  const told = given.flatMap(([name, value]) => [value].flat().map((each) => asRecorded(`--${name} ${each}`)));
  return { options, told: told.join(" ") };
}
