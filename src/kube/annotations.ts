import type { z } from "zod";
import type { Metadata } from "./types.js";

/** The JSON in an annotation. Undefined if that is missing or damaged. */
export function annotationOf<T>(metadata: Metadata | undefined, key: string, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(metadata?.annotations?.[key] ?? ""));
  } catch {
    return undefined;
  }
}
