import { z } from "zod";
import { configFile, REQUIRED } from "../config/schema.js";

/** Draft 7 is what editors understand. */
export function schemaText(): string {
  const schema = z.toJSONSchema(configFile, { io: "input", target: "draft-7" });
  const allOf = Object.keys(REQUIRED).map((key) => {
    const hasKey = { type: "object", required: [key], properties: { [key]: {} } };
    const inDefaults = { type: "object", required: ["defaults"], properties: { defaults: hasKey } };
    const inEachApp = { type: "object", properties: { apps: { type: "object", additionalProperties: hasKey } } };
    return { anyOf: [inEachApp, inDefaults] };
  });
  return `${JSON.stringify({ ...schema, allOf }, null, 2)}\n`;
}
