import { setFlagsFromString } from "node:v8";
import { type ProcessRole, startBot } from "../main/bot.js";
import { runUntilSignal } from "./lifetime.js";

export function start({ role }: { role?: ProcessRole }): Promise<never> {
  // With memory to spare, V8 lets garbage from the watches grow to several times the live heap.
  setFlagsFromString("--heap-growing-percent=25");
  return runUntilSignal(() => startBot(process.env, role));
}
