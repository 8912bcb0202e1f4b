// The release in a request from CI.
import { checkOptions } from "../commands/parse/options.js";
import { Refusal } from "../common/refusal.js";
import { parseYaml, YAML_LIMITS } from "../common/yaml.js";
import { changesLeftOut } from "../release/manifest.js";
import type { PlacedApp } from "../release/preflight/placed.js";
import { type Origin, typedOrigin } from "../release/propose.js";
import type { StageRequest } from "./protocol.js";

const HIDDEN = "[hidden]";

export function originOf({ tag, image, container, env, manifest }: StageRequest, source: string): Origin {
  const typed = typedOrigin(checkOptions({ tag, image, container, env }));
  if (typed && manifest === undefined) return { ...typed, source };
  if (typed || manifest === undefined)
    throw new Refusal("syntax", "Name the release either with `--tag`, `--image` and `--env`, or with `-f`.");
  if (Buffer.byteLength(manifest) > YAML_LIMITS.bytes)
    throw new Refusal("limit", `The manifest is larger than ${YAML_LIMITS.bytes} bytes.`);
  try {
    return { source, documents: parseYaml(manifest) };
  } catch (error) {
    // The message quotes the text, and a Secret's value that starts with * or ! is itself the fault.
    const line = (error as { mark?: { line: number } }).mark?.line;
    const cause = line === undefined ? (error as Error).message.split("\n")[0] : `line ${line + 1} is not valid YAML`;
    throw new Refusal("release", `The bot cannot read the manifest: ${cause}.`);
  }
}

/** The bot never applies a Secret, so of one it stores only that it differs from Karmada's. */
export async function withoutSecrets({ plane, app }: PlacedApp, origin: Origin): Promise<Origin> {
  type Document = Parameters<typeof changesLeftOut>[2][number];
  const strip = async (documents: Document[]): Promise<unknown[]> => {
    const kept = documents.map(async (document) => {
      const { apiVersion, kind, metadata, items } = document;
      if (kind.endsWith("List") && Array.isArray(items)) return { ...document, items: await strip(items) };
      if (kind !== "Secret") return document;
      if ((await changesLeftOut(plane, app.workload, [document])).length === 0) return undefined;
      const content = document.stringData ? { stringData: HIDDEN } : { data: HIDDEN };
      return { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace }, ...content };
    });
    return (await Promise.all(kept)).filter(Boolean);
  };
  return "documents" in origin ? { ...origin, documents: await strip(origin.documents as Document[]) } : origin;
}
