import { Refusal } from "../../common/refusal.js";
import type { App } from "../../config/schema.js";
import { duration, listOf, namesIn } from "../../planner/model/words.js";
import { setFreeze } from "../../store/freezes.js";
import { appsWithRole } from "../access.js";
import type { Context } from "../context.js";
import { recordFreeze } from "../freezes.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";

export async function freeze(
  context: Context,
  apps: App[],
  { options: { reason, for: lasts } }: Command,
): Promise<Reply> {
  if (!reason) throw new Refusal("syntax", "`freeze` needs a `--reason`, so that others know why.");
  const mine = await appsWithRole(context, apps);
  const until = lasts === undefined ? undefined : Date.now() + lasts;
  const span = lasts === undefined ? "until it is lifted" : `for ${duration(lasts)}`;
  for (const app of mine) {
    await recordFreeze(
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
    text: `Frozen ${span}: ${listOf(namesIn(mine), 20)}.${notMine}`,
  };
}
