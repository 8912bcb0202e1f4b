// Records in annotations are compressed, because all annotations of an object share 256 KiB.
import { gunzipSync, gzipSync } from "node:zlib";

const LARGEST_RECORD = 32 * 1024 * 1024;

export function pack(record: object): string {
  return gzipSync(JSON.stringify(record), { level: 1 }).toString("base64");
}

export function unpack(packed: string): string {
  return gunzipSync(Buffer.from(packed, "base64"), { maxOutputLength: LARGEST_RECORD }).toString();
}
