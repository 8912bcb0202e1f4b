// Markers are planted all over the user's objects, and looked for on every way out.
import { createServer } from "node:http";
import { describe, expect, it } from "vitest";
import { runChecks } from "../../src/checks/run.js";
import { check } from "../../src/config/checks.js";
import { changesBetween } from "../../src/kube/pod-template.js";
import { changeLine } from "../../src/slack/views/kit.js";
import { clicked, prompted, sent } from "../commands/support.js";
import { isWrite, openFastWorld, startProcess } from "../faults/support.js";
import { add, APP, CONTAINER, override, replace, V1 } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { listen, serveLogs } from "../support/servers.js";

const MARKER = /planted\w*/g;

function planted(round: string) {
  const container = (name: string) => ({
    name,
    image: V1.replace("http-probe", name),
    env: [
      { name: "DB_PASSWORD", value: `planted${round}${name.replace("-", "")}` },
      { name: "DATABASE_URL", value: `postgres://app:planted${round}url@db/shop` },
      { name: "COPY_OF_IT", value: `planted${round}url` },
    ],
    args: ["--token", `planted${round}flag`, `--api-key=planted${round}inline`],
    command: ["sh", "-c", `run --password planted${round}shell && curl -H "X-Api-Key: planted${round}curl" db`],
    livenessProbe: {
      httpGet: { port: 80, httpHeaders: [{ name: "Authorization", value: `planted${round}header` }] },
    },
  });
  return {
    metadata: {
      labels: { app: APP },
      annotations: {
        "vault.example/token": `planted${round}annotation`,
        "agent.example/config": JSON.stringify({ password: `planted${round}json` }),
        "agent.example/yaml": `user: a\npassword: "planted${round}yaml and more"`,
      },
    },
    spec: {
      containers: [container("http-probe"), container("sidecar")],
      initContainers: [container("migrate")],
      volumes: [{ name: "v", csi: { driver: "d", volumeAttributes: { clientSecret: `planted${round}volume` } } }],
    },
  };
}

describe("a secret in a pod template", () => {
  const bare = { spec: { containers: [{ name: "http-probe", image: V1 }] } };

  it.each([
    ["changes", planted("a"), planted("b")],
    ["is added", bare, planted("b")],
    ["is removed", planted("a"), bare],
  ])("is hidden when it %s", (_, from, to) => {
    const changes = changesBetween(from, to);
    expect(changes.length).toBeGreaterThan(5);
    expect(JSON.stringify(changes).match(MARKER)).toBeNull();
  });

  it("is hidden in what an earlier release has stored of it", () => {
    const stored = { field: "initContainers.migrate.env.DB_PASSWORD.value", from: "planteda", to: "plantedb" };
    expect(changeLine(stored)).toBe(`${stored.field} \`[hidden]\` → \`[hidden]\``);
  });
});

it("lets no secret out through Slack, the audit log, the process log, the API or the change cause", async () => {
  const [deployment, service, policy] = probeApp();
  deployment.spec.template = planted("a");
  const theirs = override("theirs", [
    replace(`${CONTAINER}/env/0/value`, "plantedByIndex"),
    add(`${CONTAINER}/env/-`, { name: "SMTP_PASSWORD", value: "plantedAppended" }),
  ]);
  const token = "t".repeat(32);
  const world = await openFastWorld({
    objects: [theirs, deployment, service, policy],
    env: { ROLLOUT_API_TOKEN_CI: token, ROLLOUT_API_APPS_CI: APP },
    noBot: true,
  });
  await serveLogs(world, () => "connecting as app with plantedByIndex, then plantedTyped\n");
  const bot = await startProcess(world.env);
  const api = async (path: string, body?: object) => {
    const request = {
      headers: { authorization: `Bearer ${token}` },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    };
    return (await fetch(`http://127.0.0.1:${bot.port}/api/v1/${path}`, request)).text();
  };
  const release = "--container migrate --env DB_PASSWORD=plantedTyped";
  const quoting = { status: 403, message: 'denied: Invalid value: "plantedTyped", and "plantedByIndex"' };

  expect(await world.ask(`plan canary member1 ${release} --policies`)).toContain("SMTP_PASSWORD");
  const answers = [await api("stage", { app: APP, container: "migrate", env: ["DB_PASSWORD=plantedStaged"] })];
  let mend = world.fleet.sandbox!.intercept(({ query }) => (query.has("dryRun") ? quoting : undefined));
  expect(await world.ask(`canary member1 ${release}`)).toContain("would not accept");
  mend();

  mend = world.fleet.sandbox!.intercept((request) => (isWrite(request) ? quoting : undefined));
  await world.type(`canary member1 ${release}`);
  await world.shows("Karmada refused a write");
  answers.push(await api(`status?app=${APP}`));
  mend();
  await world.click(/Resume/);
  await world.offered(/Promote member1/);
  expect(await world.ask("logs member1")).toContain("connecting as app");
  await clicked(world, await prompted(world, `canary member1 ${release}Again`), /Replace/);
  await world.until(() => expect(world.thread()).toContain("is replaced"));
  await world.type("finalize --wait 0");
  await world.ends("finalized");
  for (const command of ["status", "history", "clusters", "rollback"]) await world.ask(command);
  await world.ends("rolled back");

  const cause = (await world.ns.get("Deployment", APP)).metadata.annotations["kubernetes.io/change-cause"];
  const waysOut = { slack: sent(world), audit: JSON.stringify(await world.audit()), log: bot.output(), answers, cause };
  for (const [way, text] of Object.entries(waysOut)) expect.soft(String(text).match(MARKER), way).toBeNull();
});

it("hides a check's token where its server quotes it", async () => {
  const origin = await listen(
    createServer(({ headers }, response) => {
      const error = `unknown tenant ${headers.authorization?.slice("Bearer ".length)}`;
      response.end(JSON.stringify({ status: "error", error }));
    }),
  );
  const checks = [check.parse({ name: "a", prometheus: origin, query: "up", min: 1, tokenEnv: "T" })];
  const [result] = await runChecks(checks, { environment: { T: "plantedToken" } } as any);
  expect(result.detail).toBe("Prometheus: unknown tenant [hidden]");
});
