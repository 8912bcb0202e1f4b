import { Refusal } from "../../common/refusal.js";
import { freezesInForce } from "../../config/rules.js";
import type { App } from "../../config/schema.js";
import { freezesOf, liftFreeze } from "../../store/freezes.js";
import { appsWithRole, hasRole } from "../access.js";
import type { Context } from "../context.js";
import { recordFreeze } from "../freezes.js";
import type { Reply } from "../reply.js";

/** People lift their own freezes; approvers lift anyone's. A recurring window is configuration and stays. */
export async function unfreeze(context: Context, apps: App[]): Promise<Reply> {
  const { redis, request } = context;
  const now = Date.now();
  const lines: string[] = [];
  let liftedAny = false;
  for (const app of await appsWithRole(context, apps)) {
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
      await recordFreeze(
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
