/** Kubernetes kills 30 s after it asks. */
const SHUTDOWN_MS = 15_000;

/** Starts a service, stops it at a signal, and ends the process. */
export async function runUntilSignal(start: () => Promise<{ stop(): Promise<void> }>): Promise<never> {
  // The listeners stay, because under `npm run` one Ctrl-C arrives twice: from the terminal and from npm.
  const asked = new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve).on("SIGHUP", resolve));
  void asked.then(() => setTimeout(() => process.exit(1), SHUTDOWN_MS).unref());
  const service = await start();
  await asked;
  await service.stop();
  // ioredis leaves the timer of a blocking read running after it has closed the connection.
  process.exit(0);
}
