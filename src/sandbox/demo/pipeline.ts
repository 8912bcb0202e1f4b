// Stands for a team's pipeline: each commit is a plain write to Karmada, of which the bot is told nothing.
import { randomBytes } from "node:crypto";
import type { KarmadaClient } from "../../kube/client.js";
import type { WorkloadObject } from "../../kube/types.js";
import type { Commit } from "./protocol.js";
import { DEPLOYMENTS, podTemplate, SAMPLE_APP } from "./sample-app.js";

export function pipelineTo(client: KarmadaClient): (commit: Commit) => Promise<void> {
  let version = 1;
  return async (commit) => {
    // A release that was typed may have taken the next number.
    const { spec } = await client.request<WorkloadObject>({ path: `${DEPLOYMENTS}/${SAMPLE_APP}` });
    version = Math.max(version, Number(/:v(\d+)/.exec(spec.template.spec.containers[0]?.image ?? "")?.[1] ?? 0)) + 1;
    // The stand-in crashes the pods of an image that says so.
    const template = podTemplate(`v${version}${commit === "bad" ? "-crash" : ""}`);
    const annotations = { "example.com/git-commit": randomBytes(20).toString("hex") };
    const path = `${DEPLOYMENTS}/${SAMPLE_APP}?fieldManager=demo-pipeline`;
    const headers = { "content-type": "application/merge-patch+json" };
    await client.request({ method: "PATCH", path, headers, body: { metadata: { annotations }, spec: { template } } });
  };
}
