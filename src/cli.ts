#!/usr/bin/env node
// Each subcommand is loaded only when it runs, so that a quick one does not wait for Bolt and the rest.
import { Command, Option } from "commander";

const program = new Command("rollout-bot").description("Rolls releases across Karmada's member clusters, from Slack.");

program
  .command("start")
  .description("run the bot")
  .addOption(new Option("--role <role>", "run only this half").choices(["slack", "worker"]))
  .action(async (options) => (await import("./cli/start.js")).start(options));

program
  .command("demo")
  .description("run the bot against local stand-ins, with a page to try it on")
  .option("--kubeconfig <file>", "drive this real Karmada instead of the stand-in")
  .option("--config <file>", "take the apps from this file")
  .option("--port <number>", "the page's port (default: any free one)", Number)
  .action(async (options) => (await import("./sandbox/demo/index.js")).runDemo(options));

program
  .command("abort")
  .description("undo an app's open rollout with only a kubeconfig, for when Slack and Redis are down")
  .requiredOption("--app <name>", "the app")
  .option("--kubeconfig <file>", "default: KUBECONFIG")
  .option("--context <name>", "default: the current one")
  .option("--skip <clusters>", "do not wait for these clusters, separated by commas")
  .action(async (options) => (await import("./cli/abort.js")).abort(options));

program
  .command("audit")
  .description("print the audit log, oldest first")
  .option("--app <name>", "only this app")
  .option("--user <id>", "only what this Slack user did")
  .option("--since <time>", "from this time (2026-05-01T08:00Z), date (UTC) or long ago (24h)")
  .option("--until <time>", "before this time")
  .addOption(new Option("--format <format>").choices(["jsonl", "csv"]).default("jsonl"))
  .action(async (options) => (await import("./cli/audit.js")).audit(options));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`rollout-bot: ${(error as Error).message}`);
  process.exitCode = 1;
}
