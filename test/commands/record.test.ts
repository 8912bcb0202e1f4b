import { execFile, spawn } from "node:child_process";
import { promisify } from "node:util";
import { dump } from "js-yaml";
import { expect, it, onTestFinished } from "vitest";
import { commit, entriesOf } from "../../src/store/commit.js";
import { probeApp } from "../support/probe-app.js";
import { end, printed } from "../support/programs.js";
import { DEPLOYER, openWorld } from "../support/world.js";
import { expectAnswers, recorded, sent } from "./support.js";

it("keeps secrets out of Slack, the audit log and the process log, and lets no text ping or link", async () => {
  const [deployment] = probeApp();
  Object.assign(deployment.spec.template.spec.containers[0], {
    args: ["--password", "hunter2a", "--port", "80"],
    env: [{ name: "API_TOKEN", value: "hunter2b" }],
  });
  const world = await openWorld({
    noBot: true,
    config: { env: ["DB_PASSWORD", "DB_URL", "ROLLOUT_LABEL"], manifest: "app.yaml" },
    files: { "app.yaml": dump(deployment) },
  });
  const bot = spawn(process.execPath, ["dist/cli.js", "start"], { env: { ...world.env, LOG_LEVEL: "debug" } });
  onTestFinished(() => end(bot));
  let log = "";
  for (const stream of [bot.stdout, bot.stderr]) stream.on("data", (chunk) => (log += chunk));
  await printed(bot, /"msg":"started"/);

  const release =
    "--env DB_PASSWORD='hunter2c x' --env DB_URL=postgres://app:hunter2d@db/shop --env ROLLOUT_LABEL=<!here>";
  await expectAnswers(world, {
    "plan canary member1 --policies": /--port[^]*kind: OverridePolicy/,
    [`plan rolling member1 ${release}`]: /DB_PASSWORD[^]*postgres:\/\/app:\[hidden\]@db/,
    "canary member1 --env DB_PASSWORD hunter2e": "NAME=VALUE",
    "canary member1 --env DB_PASSWORD=correct hunter2f": "with any spaces in quotes",
    "canary member1 --env DB_URL=x DB_PASSWORD=hunter2g": "Each variable needs its own `--env`",
    'canary member1 --env DB_PASSWORD="hunter2h': "never closed",
    "canray member1 --env DB_PASSWORD=hunter2i": "Did you mean",
  });
  expect((await recorded(world, "refusal")).at(-1)).toMatch(
    /DB_PASSWORD=\[hidden\]` — refused \(syntax\): There is no/,
  );

  await world.type(`canary member1 ${release}`);
  await world.offered(/Promote member1/);
  await world.ask(
    `abort --reason <!channel> @everyone <@U0LEAD> <https://a.example|docs> ${world.slack.botToken} token=hunter2j`,
  );
  expect(await world.ends("aborted")).toContain(
    "&lt;!channel&gt; @everyone &lt;@U0LEAD&gt; &lt;https://a.example|docs&gt;",
  );
  await expect.poll(world.thread).toContain("🏁");
  await world.ask("history");

  expect(new Set(world.slack.pings.map(({ target }) => target))).toEqual(new Set([DEPLOYER]));
  for (const output of [sent(world), JSON.stringify(await world.audit()), log]) {
    expect(output.match(/.{0,60}hunter2./g)).toBeNull();
    expect(output).not.toMatch(/xoxb-|xapp-/);
  }
  expect(sent(world)).not.toMatch(/<https:\/\/a\.example|<!here|"verbatim":false/);
});

it("exports the audit log as JSON Lines or CSV, by app, person and time", async () => {
  const world = await openWorld({ noBot: true });
  const now = Date.now();
  const entry = (app: string, by: string, text: string, minutesAgo: number) =>
    entriesOf([{ kind: "command", by, text }], { app }, now - minutesAgo * 60_000);
  const entries = [entry("web", "U1", "=1+1", 30), entry("web", "U2", '@a, "b"\nc', 20), entry("api", "U1", "-x", 5)];
  await commit(world.redis, { entries: entries.flat() });
  const audit = async (...args: string[]) =>
    (await promisify(execFile)(process.execPath, ["dist/cli.js", "audit", ...args], { env: world.env })).stdout;
  const texts = async (...args: string[]) =>
    (await audit(...args)).split("\n").flatMap((line) => (line ? [JSON.parse(line).text] : []));
  const time = (minutesAgo: number) => new Date(now - minutesAgo * 60_000).toISOString();

  expect(await texts("--app", "web", "--user", "U1")).toEqual(["=1+1"]);
  expect(await texts("--since", "25m", "--until", time(10))).toEqual(['@a, "b"\nc']);
  expect(await audit("--format", "csv")).toBe(
    [
      "time,app,context,rollout,kind,by,text",
      `${time(30)},web,,,command,U1,'=1+1`,
      `${time(20)},web,,,command,U2,"'@a, ""b""\nc"`,
      `${time(5)},api,,,command,U1,'-x\n`,
    ].join("\n"),
  );
  await expect(audit("--since", "2026-05-01T08:00")).rejects.toThrow("expected a time with its zone");
});
