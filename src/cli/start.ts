import { type Role, startBot } from "../bot.js";
import { runUntilSignal } from "./lifetime.js";

export function start({ role }: { role?: Role }): Promise<never> {
  return runUntilSignal(() => startBot(process.env, role));
}
