import { randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { callBot } from "../api/client.js";
import { ApiError, STAGE_PATH, stageAnswer, type StageRequest } from "../api/protocol.js";
import { decodeYaml, YAML_LIMITS } from "../common/yaml.js";
import { deadlineOf, EXIT, status, type WaitOptions } from "./status.js";

type StageOptions = WaitOptions & Pick<StageRequest, "tag" | "image" | "container" | "env"> & { file?: string[] };

export async function stage(options: StageOptions): Promise<void> {
  const { app, tag, image, container, env, file, wait, json } = options;
  const deadline = deadlineOf(options);
  const manifest = file && (await Promise.all(file.map(readManifest))).join("\n---\n");
  const request: StageRequest = { app, id: randomBytes(5).toString("hex"), tag, image, container, env, manifest };
  try {
    const staged = await callBot(STAGE_PATH, stageAnswer, deadline, request);
    console.log(json ? JSON.stringify(staged) : staged.text);
  } catch (error) {
    if (!(error instanceof ApiError) || error.code !== "idle") throw error;
    console.error(`rollout-bot: ${error.message}`);
    process.exitCode = EXIT.idle;
    return;
  }
  if (wait) await status({ ...options, id: request.id }, deadline);
}

async function readManifest(path: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === "-" ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > YAML_LIMITS.bytes) throw new Error(`it is larger than ${YAML_LIMITS.bytes} bytes`);
      chunks.push(chunk);
    }
    return decodeYaml(Buffer.concat(chunks));
  } catch (error) {
    throw new Error(`-f ${path}: ${(error as Error).message}`);
  }
}
