import { readFileSync, statSync } from "node:fs";
import { boolYaml11Tag, CORE_SCHEMA, intYaml11Tag, loadAll, mergeTag } from "js-yaml";

export const YAML_LIMITS = { bytes: 1_048_576, depth: 64, values: 200_000 };

/** kubectl reads YAML 1.1: `0644` is octal, `yes` is true and `<<` merges. Dates stay text. */
const KUBECTL_SCHEMA = CORE_SCHEMA.withTags(mergeTag, intYaml11Tag, boolYaml11Tag);

/** The documents that are not empty. */
export function parseYaml(text: string, schema = KUBECTL_SCHEMA): unknown[] {
  const documents = loadAll(text, { schema, maxDepth: YAML_LIMITS.depth }).filter((document) => document != null);
  // Aliases share their value, so a small text can stand for a huge or endless one. Count while unfolding.
  let values = 0;
  const unfolded = JSON.stringify(documents, (_, value: unknown) => {
    if (++values > YAML_LIMITS.values) throw new Error(`its aliases expand to over ${YAML_LIMITS.values} values`);
    return value;
  });
  return JSON.parse(unfolded) as unknown[];
}

export function readYaml(path: string, schema?: typeof KUBECTL_SCHEMA): unknown[] {
  if (statSync(path).size > YAML_LIMITS.bytes) throw new Error(`it is larger than ${YAML_LIMITS.bytes} bytes`);
  return parseYaml(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)), schema);
}
