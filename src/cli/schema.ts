import { z } from "zod";
import { configFile } from "../config/schema.js";

/** Draft 7 is what editors understand. */
export function schemaText(): string {
  return `${JSON.stringify(z.toJSONSchema(configFile, { io: "input", target: "draft-7" }), null, 2)}\n`;
}
