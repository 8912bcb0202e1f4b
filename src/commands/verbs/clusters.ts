import { redactObject } from "../../common/redact.js";
import { statusOf } from "../app-status.js";
import { type AppContext, livePlane } from "../context.js";
import type { Reply } from "../reply.js";

export async function clusters(context: AppContext): Promise<Reply> {
  livePlane(context);
  const status = await statusOf(context, context.app);
  const rows = status.clusters.map((row) => ({ ...row, labels: redactObject(row.labels) }));
  return { kind: "clusters", app: { ...status, clusters: rows } };
}
