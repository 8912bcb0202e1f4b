#!/usr/bin/env node
// Each subcommand is loaded only when it runs, so that a quick one does not wait for Bolt and the rest.
import { existsSync } from "node:fs";
import { Command, Option } from "commander";
import { useProxy } from "./common/proxy.js";
import { redactText } from "./common/redact.js";

const program = new Command("rollout-bot").description("Rolls releases across Karmada's member clusters, from Slack.");

// The demo's stand-ins are on loopback.
program.hook("preAction", (_, command) => (command.name() === "demo" ? undefined : useProxy()));

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const FROM_CI = `
ROLLOUT_URL is the bot's address, and ROLLOUT_TOKEN one of its API tokens.
Exit codes: 0 done (with --wait: finalized), 1 error or refusal, 2 aborted, 3 superseded, 4 timeout,
5 nothing to roll out or to wait for, 6 finalized but its pods are failing.`;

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
  .option("--route", "give the sample app a route, and draw its requests")
  .option("--port <number>", "the page's port (default: any free one)", Number)
  .action(async (options) => {
    if (!existsSync(new URL("sandbox", import.meta.url)))
      throw new Error(
        "the image leaves out the stand-ins for Slack and Karmada that the demo needs. Run `npm run demo` in a clone, or `rollout-bot demo` from the npm package.",
      );
    await (await import("./sandbox/demo/index.js")).runDemo(options);
  });

program
  .command("init")
  .description("write a rollout.yaml from what Karmada propagates")
  .option("--channel <id>", "the Slack channel of every app")
  .option("--deployer <id>", "a Slack user or user group that may deploy (repeatable)", repeated)
  .option("--namespace <name>", "only this namespace")
  .option("--kubeconfig <file>", "default: KUBECONFIG")
  .option("--context <name>", "default: the current one")
  .option("--output <file>", "default: ROLLOUT_CONFIG, or rollout.yaml")
  .action(async (options) => (await import("./cli/init.js")).init(options));

program
  .command("schema")
  .description("print the JSON Schema of rollout.yaml")
  .action(async () => void process.stdout.write((await import("./cli/schema.js")).schemaText()));

program
  .command("doctor")
  .description("check Slack, Redis, Karmada and each app, and say how to fix what is wrong")
  .option("--test-card [channel]", "also post, edit and thread a test card in each app's channel, or in this one")
  .action(async (options) => (await import("./cli/doctor/index.js")).doctor(options));

program
  .command("stage")
  .description("offer a release in the app's channel, from CI")
  .requiredOption("--app <name>", "the app")
  .option("--tag <tag>", "the image's new tag or digest")
  .option("--image <reference>", "the new image")
  .option("--env <NAME=VALUE>", "a variable to set (repeatable)", repeated)
  .option("--container <name>", "the container to change")
  .option("-f, --file <manifest>", "take the release from this file, or - for stdin (repeatable)", repeated)
  .option("--wait", "then wait for this release's result")
  .option("--timeout <duration>", "give up after this long (default: 1m, with --wait 1h)")
  .option("--json", "print JSON, one object a line")
  .addHelpText("after", FROM_CI)
  .action(async (options) => (await import("./cli/stage.js")).stage(options));

program
  .command("status")
  .description("print the state of an app's held, staged or open release")
  .requiredOption("--app <name>", "the app")
  .option("--id <id>", "the release that `stage` printed (default: the latest)")
  .option("--wait", "wait for its result")
  .option("--timeout <duration>", "give up after this long (default: 1m, with --wait 1h)")
  .option("--json", "print JSON, one object a line")
  .addHelpText("after", FROM_CI)
  .action(async (options) => (await import("./cli/status.js")).status(options));

program
  .command("abort")
  .description("undo an app's open rollout with only a kubeconfig, for when Slack and Redis are down")
  .requiredOption("--app <name>", "the app")
  .option("--namespace <name>", "its namespace, where several have an app of that name")
  .option("--kubeconfig <file>", "default: KUBECONFIG")
  .option("--context <name>", "default: the current one")
  .option("--skip <clusters>", "do not wait for these clusters, separated by commas")
  .action(async (options) => (await import("./cli/abort.js")).abort(options));

program
  .command("unguard")
  .description("remove an app's guard with only a kubeconfig, which ships whatever it holds")
  .requiredOption("--app <name>", "the app")
  .option("--namespace <name>", "its namespace, where several have an app of that name")
  .option("--yes", "go ahead although a revision will ship or a rollout is open")
  .option("--kubeconfig <file>", "default: KUBECONFIG")
  .option("--context <name>", "default: the current one")
  .option("--skip <clusters>", "do not wait for these clusters, separated by commas")
  .action(async (options) => (await import("./cli/unguard.js")).unguard(options));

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
  console.error(`rollout-bot: ${redactText((error as Error).message)}`);
  process.exitCode = 1;
}
