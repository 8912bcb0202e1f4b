// Records in annotations are compressed, because all annotations of an object share 256 KiB.
import { gunzipSync, gzipSync } from "node:zlib";
import { DamagedRecord } from "../planner/model/formats.js";

const LARGEST_RECORD = 32 * 1024 * 1024;
/** Parsed, a value takes many times its length, so a record within that size could still fill the memory. */
const MOST_VALUES = 1_000_000;
/** Far less than overflows the stack of whatever copies or compares it. */
const DEEPEST = 200;

export function pack(record: object): string {
  return gzipSync(JSON.stringify(record), { level: 1 }).toString("base64");
}

/** Returns JSON that is safe to parse. */
export function unpack(packed: string): string {
  let json: string;
  try {
    json = gunzipSync(Buffer.from(packed, "base64"), { maxOutputLength: LARGEST_RECORD }).toString();
  } catch (error) {
    const cause = error instanceof RangeError ? "it unpacks to more than 32 MiB" : "it is not gzip in base64";
    throw new DamagedRecord(cause);
  }
  for (let index = 0, depth = 0, values = 0, inString = false; index < json.length; index++) {
    const character = json[index];
    if (character === '"') inString = !inString;
    else if (inString) index += Number(character === "\\");
    else if (character === "]" || character === "}") depth--;
    else if (character === "[" || character === "{" || character === ",") {
      if (character !== "," && ++depth > DEEPEST) throw new DamagedRecord("it is nested too deeply");
      if (++values > MOST_VALUES) throw new DamagedRecord("it has too many values");
    }
  }
  return json;
}
