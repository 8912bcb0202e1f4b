import type { App } from "../../config/schema.js";
import { statusOf } from "../app-status.js";
import type { Context } from "../context.js";
import type { Reply } from "../reply.js";

export async function showStatus(context: Context, apps: App[]): Promise<Reply> {
  return { kind: "status", apps: await Promise.all(apps.map((app) => statusOf(context, app))) };
}
