import { type Role, startBot } from "../bot.js";

/** Kubernetes kills 30 s after it asks. */
const SHUTDOWN_MS = 15_000;

export async function start({ role }: { role?: Role }): Promise<void> {
  const asked = new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  void asked.then(() => setTimeout(() => process.exit(1), SHUTDOWN_MS).unref());
  const bot = await startBot(process.env, role);
  await asked;
  await bot.stop();
  process.exit(0);
}
