import { freezesInForce } from "../config/rules.js";
import type { App } from "../config/schema.js";
import { duration, listOf } from "../rollout/words.js";
import { commit, entriesOf, type Operation } from "../store/commit.js";
import { channelOutbox } from "../store/deliveries.js";
import { freezesOf, liftFreeze, setFreeze } from "../store/freezes.js";
import { hasRole } from "./access.js";
import { requireDone } from "./change.js";
import type { Context, Reply } from "./context.js";
import type { Command } from "./parse.js";
import { Refusal } from "./refusal.js";

/** Each app's record goes with its own change, and is announced in its own channel. */
async function record(
  { redis, request, wake }: Context,
  app: App,
  text: string,
  operations: Operation[],
  isFirst: boolean,
): Promise<void> {
  const entries = entriesOf(
    [{ kind: "command", text, by: request.user }],
    { app: app.name, context: app.context },
    Date.now(),
  );
  const outbox = channelOutbox(app.channel);
  // The first goes under the id that a refusal would have, so that a redelivery is known either way.
  const id = isFirst ? request.id : `${request.id}/${app.name}`;
  requireDone(await commit(redis, { operations, entries, outbox, request: id }));
  wake.now("deliver", outbox);
  wake.now("reconcile", app.name);
}

async function allowed(context: Context, apps: App[]): Promise<App[]> {
  const roles = await Promise.all(
    apps.map(async (app) => (await hasRole(context, app, "deployers")) || hasRole(context, app, "approvers")),
  );
  const mine = apps.filter((_, index) => roles[index]);
  if (mine.length === 0)
    throw new Refusal(
      "forbidden",
      `You are not among the \`deployers\` or \`approvers\` of ${listOf(apps.map(({ name }) => name))}.`,
    ).with({
      mayAct: apps.length === 1 ? apps.flatMap(({ deployers, approvers }) => [...deployers, ...approvers]) : [],
    });
  return mine;
}

export async function freeze(
  context: Context,
  apps: App[],
  { options: { reason, for: lasts } }: Command,
): Promise<Reply> {
  if (!reason) throw new Refusal("syntax", "`freeze` needs a `--reason`, so that others know why.");
  const mine = await allowed(context, apps);
  const until = lasts === undefined ? undefined : Date.now() + lasts;
  const span = lasts === undefined ? "until it is lifted" : `for ${duration(lasts)}`;
  for (const app of mine) {
    await record(
      context,
      app,
      `froze ${app.name} ${span}: ${reason}`,
      [setFreeze(app.name, { by: context.request.user, reason, until, at: Date.now() })],
      app === mine[0],
    );
  }
  const others = apps.filter((app) => !mine.includes(app)).map(({ name }) => name);
  const notMine = others.length > 0 ? ` Not frozen, because you have no role there: ${listOf(others, 20)}.` : "";
  return {
    kind: "text",
    text: `Frozen ${span}: ${listOf(
      mine.map(({ name }) => name),
      20,
    )}.${notMine}`,
  };
}

/** People lift their own freezes; approvers lift anyone's. A recurring window is configuration and stays. */
export async function unfreeze(context: Context, apps: App[]): Promise<Reply> {
  const { redis, request } = context;
  const now = Date.now();
  const lines: string[] = [];
  let liftedAny = false;
  for (const app of await allowed(context, apps)) {
    const freezes = (await freezesOf(redis, app.name)).filter(({ until = Infinity }) => until > now);
    const isApprover = await hasRole(context, app, "approvers");
    const lifted = freezes.filter(({ by }) => isApprover || by === request.user);
    const [remaining] = freezesInForce(
      app,
      freezes.filter((other) => !lifted.includes(other)),
      now,
    );
    const still = remaining
      ? ` ${app.name} stays frozen (${remaining.reason}): only an approver lifts another's freeze, and nobody a recurring one.`
      : "";
    if (lifted.length > 0)
      await record(
        context,
        app,
        `lifted the freeze of ${app.name}.${still}`,
        lifted.map((each) => liftFreeze(app.name, each)),
        !liftedAny,
      );
    if (lifted.length > 0 || remaining) lines.push(still.trim() || `${app.name} is no longer frozen.`);
    liftedAny ||= lifted.length > 0;
  }
  if (!liftedAny) throw new Refusal("idle", lines.join("\n") || "Nothing is frozen.");
  return { kind: "text", text: lines.join("\n") };
}
