import { Refusal } from "../common/refusal.js";
import { freezesInForce } from "../config/rules.js";
import type { App } from "../config/schema.js";
import type { StepRequest } from "../planner/actions/targets.js";
import { listOf, namesIn } from "../planner/model/words.js";
import { freezesOf } from "../store/freezes.js";
import { type AppContext, AUTO_START, type Context, type Request } from "./context.js";
import type { Options } from "./parse/options.js";

export type Role = "deployers" | "approvers" | "emergency";

/** Being listed by id is enough. Through a group, only the workspace's own full members count. */
export async function hasRole(
  { directory, request: { user, undoes } }: Pick<Context, "directory"> & { request: Pick<Request, "user" | "undoes"> },
  app: App,
  role: Role,
): Promise<boolean> {
  if (app[role].includes(user)) return true;
  if (user === AUTO_START) return role === "deployers" || (role === "approvers" && asksForNoApproval(app));
  const groups = app[role].filter((id) => id.startsWith("S"));
  try {
    const lists = groups.map((group) => directory.membersOf(group, undoes));
    // One group that Slack cannot read does not shut out the members of another.
    const known = (await Promise.allSettled(lists)).flatMap((list) => (list.status === "fulfilled" ? list.value : []));
    if (known.includes(user)) return !(await directory.isOutsider(user, undoes));
    await Promise.all(lists);
    return false;
  } catch (error) {
    const cause = (error as Error).message;
    throw new Refusal(
      "unavailable",
      `Slack could not say who is among the \`${role}\` of ${app.name} (${cause}), so the bot refuses. Try again shortly.`,
    );
  }
}

/** By default, any deployer's request is its own approval. */
function asksForNoApproval({ approvals, selfApproval, deployers, approvers }: App): boolean {
  return approvals === 1 && selfApproval && deployers.every((id) => approvers.includes(id));
}

export async function requireRole(context: AppContext, ...roles: Role[]): Promise<void> {
  for (const role of roles) if (await hasRole(context, context.app, role)) return;
  const listed = roles.map((role) => `\`${role}\``).join(" or ");
  throw new Refusal(
    "forbidden",
    `You are not among the ${listed} of ${context.app.name}. Guests and people of other organisations count only when listed by id.`,
  ).with({ mayAct: roles.flatMap((role) => context.app[role]) });
}

export interface Asker extends Pick<StepRequest, "by" | "passes"> {
  isApprover: boolean;
}

export async function askerOf(context: AppContext, { emergency }: Options): Promise<Asker> {
  const { app, request } = context;
  const isApprover = await hasRole(context, app, "approvers");
  if (!emergency) return { by: request.user, isApprover };
  const approvals = await hasRole(context, app, "emergency");
  if (!approvals && !isApprover) {
    throw new Refusal(
      "forbidden",
      `\`--emergency\` is for the \`approvers\` of ${app.name}, who may pass a freeze, and those listed in \`emergency\`.`,
    ).with({ mayAct: [...app.approvers, ...app.emergency] });
  }
  const freezes = freezesInForce(app, await freezesOf(context.redis, app.name), Date.now()).map(({ id }) => id);
  return { by: request.user, isApprover, passes: { freezes, approvals } };
}

/** The part of a step that says who asks. `author` is who brought the release. */
export function signed(
  { by, passes, isApprover }: Asker,
  app: App,
  author: string,
): Pick<StepRequest, "by" | "passes" | "selfApproved"> {
  return { by, passes, selfApproved: isApprover && (app.selfApproval || by !== author) };
}

export async function appsWithRole(context: Context, apps: App[]): Promise<App[]> {
  const roles = await Promise.all(
    apps.map(async (app) => (await hasRole(context, app, "deployers")) || hasRole(context, app, "approvers")),
  );
  const mine = apps.filter((_, index) => roles[index]);
  if (mine.length === 0)
    throw new Refusal(
      "forbidden",
      `You are not among the \`deployers\` or \`approvers\` of ${listOf(namesIn(apps))}.`,
    ).with({
      mayAct: apps.length === 1 ? apps.flatMap(({ deployers, approvers }) => [...deployers, ...approvers]) : [],
    });
  return mine;
}
