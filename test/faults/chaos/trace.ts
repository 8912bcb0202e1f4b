// With CHAOS_LOG, one file has the replicas' logs between the faults and what people did.
import { createWriteStream } from "node:fs";

const file = process.env.CHAOS_LOG ? createWriteStream(process.env.CHAOS_LOG) : undefined;

export const trace = (line: string) => void file?.write(`${Date.now()} ${line}\n`);
