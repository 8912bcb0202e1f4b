import { setFlagsFromString } from "node:v8";
import { type Role, startBot } from "../bot.js";
import { runUntilSignal } from "./lifetime.js";

export function start({ role }: { role?: Role }): Promise<never> {
  // With memory to spare, V8 lets garbage from the watches grow to several times the live heap.
  setFlagsFromString("--heap-growing-percent=25");
  return runUntilSignal(() => startBot(process.env, role));
}
