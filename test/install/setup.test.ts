import { readFileSync, writeFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { checkRedis } from "../../src/cli/doctor/redis.js";
import { loadApps } from "../../src/config/load.js";
import type { Right } from "../../src/kube/rights.js";
import { readYaml } from "../../src/common/yaml.js";
import { autoscalerOf } from "../support/autoscalers.js";
import { APP, override, replace } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { REDIS_SERVER, startRedisServer } from "../support/programs.js";
import { CHANNEL, CLOSED_CHANNEL, DEPLOYER, openWorld, SCOPES, type World } from "../support/world.js";
import { openWorkload } from "../workloads/world.js";
import { cli, listen, tempFolder, unlistedCalls } from "./support.js";

const needs = REDIS_SERVER ? "" : " (skipped: no redis-server on PATH)";

describe("init", () => {
  it("writes a file that loads and fits its schema, without the bot's copies, and never overwrites", async () => {
    const world = await openWorld({
      objects: [...probeApp(), ...probeApp({ name: "twin" })],
    });
    await world.ns.apply(probeApp({ name: "unbound" })[0]);
    const other = await world.fleet.namespace();
    await other.apply(probeApp({ name: "twin" }));
    await other.settled();
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote/);
    const cwd = tempFolder();
    const file = join(cwd, "rollout.yaml");
    const init = (...args: string[]) => cli(["init", ...args], { cwd, env: { KUBECONFIG: world.env.KUBECONFIG } }).done;

    expect(await init("--channel", "#deploys")).toEqual({
      code: 1,
      output: expect.stringMatching(/--channel: expected/),
    });
    expect((await init("--channel", CHANNEL, "--deployer", DEPLOYER, "--deployer", "S0LEADS")).code).toBe(0);
    const apps = loadApps(file);
    expect(new Set(apps.keys())).toEqual(new Set([APP, `twin-${world.ns.name}`, `twin-${other.name}`]));
    expect(apps.get(`twin-${other.name}`)).toMatchObject({
      workload: { namespace: other.name, name: "twin" },
      channel: CHANNEL,
      deployers: [DEPLOYER, "S0LEADS"],
    });

    const written = readFileSync(file, "utf8");
    const schemaFile = /^# yaml-language-server: \$schema=(.*)/.exec(written)![1]!;
    const schema = z.fromJSONSchema(JSON.parse(readFileSync(join(cwd, schemaFile), "utf8")));
    const [config] = readYaml(file) as any[];
    expect(schema.safeParse(config).error).toBeUndefined();
    expect(schema.safeParse({ ...config, apps: { web: { ...config.apps[APP], aprovals: 2 } } }).success).toBe(false);

    expect(await init()).toEqual({ code: 1, output: expect.stringContaining("exists") });
    expect(readFileSync(file, "utf8")).toBe(written);
    await init("--output", "blank/rollout.yaml");
    expect(() => loadApps(join(cwd, "blank/rollout.yaml"))).toThrow(/channel: expected a channel id/);
  });
});

describe("doctor", () => {
  /** Runs it through a server that adds access reviews and schemas to the stand-in. */
  async function doctor(
    world: World,
    allows: (right: Right) => boolean,
    policyFields: object,
    answers: Record<string, object> = {},
  ) {
    const kubeconfig = JSON.parse(readFileSync(world.env.KUBECONFIG, "utf8"));
    const { server } = kubeconfig.clusters[0].cluster;
    const front = createServer((request, response) => {
      const { url = "", method, headers } = request;
      if (url.startsWith("/openapi/v3/")) response.end(JSON.stringify({ properties: policyFields }));
      else if (answers[url]) response.end(JSON.stringify(answers[url]));
      else if (url.endsWith("/selfsubjectaccessreviews"))
        void json(request).then(({ spec }: any) =>
          response.end(JSON.stringify({ status: { allowed: allows(spec.resourceAttributes) } })),
        );
      else {
        const onward = forward(server + url, { method, headers }, (answer) => {
          response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
          answer.pipe(response);
        });
        request.pipe(onward).on("error", () => response.destroy());
      }
    });
    kubeconfig.clusters[0].cluster.server = `http://127.0.0.1:${await listen(front)}`;
    const KUBECONFIG = join(world.dir, "front.config");
    writeFileSync(KUBECONFIG, JSON.stringify(kubeconfig));
    return cli(["doctor"], { env: { ...world.env, KUBECONFIG } }).done;
  }

  it.skipIf(!REDIS_SERVER)(`finds nothing wrong with a sound set-up, and changes nothing${needs}`, async () => {
    const world = await openWorld({ noBot: true });
    await world.redis.config("SET", "appendonly", "yes");
    const before = (await world.ns.get("Deployment", APP)).metadata.generation;
    const { code, output } = await doctor(world, () => true, { suspension: {} });
    expect(output).toContain("runs in member1 (2), member2 (2), member3 (2)");
    expect(output).toMatch(/\n0 faults, 0 warnings.\n$/);
    expect(code).toBe(0);
    expect([await world.redis.dbsize(), world.slack.messages(CHANNEL)]).toEqual([0, []]);
    expect((await world.ns.get("Deployment", APP)).metadata.generation).toBe(before);
  });

  it("names each fault with its fix", async () => {
    const owned = probeApp({ name: "owned" });
    owned[0].metadata.labels["resourcetemplate.karmada.io/retain-replicas"] = "true";
    owned[0].metadata.annotations = { "argocd.argoproj.io/tracking-id": "shop" };
    const world = await openWorld({
      noBot: true,
      objects: [...probeApp(), ...owned, autoscalerOf("HorizontalPodAutoscaler")],
      otherApps: { owned: { gitops: false, manifest: "gone.yaml" }, unbound: {}, absent: { channel: CLOSED_CHANNEL } },
      slack: { scopes: SCOPES.filter((scope) => scope !== "users:read") },
    });
    await world.ns.apply([
      probeApp({ name: "unbound" })[0],
      override("typo", [replace("/spec/template/spec/nowhere/0", 1)]),
    ]);
    const allows = ({ verb, resource, subresource }: Right) =>
      !subresource && `${verb} ${resource}` !== "delete overridepolicies";
    const { code, output } = await doctor(world, allows, {});
    for (const finding of [
      /fault +The token lacks the scopes users:read.\n +→ .*reinstall/,
      /fault +The bot is not in channel C0CLOSED \(absent\).\n +→ Type `\/invite @rollout`/,
      /fault +Karmada, .* is too old/,
      /fault +The bot may not delete overridepolicies.policy.karmada.io in [\w-]+.\n +→ .*part=karmada-rbac/,
      /warning +The bot may not get clusters.cluster.karmada.io\/proxy/,
      /fault +http-probe-app: in member1, OverridePolicy typo cannot be applied/,
      /ok +owned: each member's autoscaler owns its pod count, so a wave's pods come on top/,
      /warning +http-probe-app: HorizontalPodAutoscaler auto .* puts its own count back.\n +→ Label .*retain-replicas/,
      /warning +owned: Argo CD manages it.*\n +→ Remove `gitops: false`/,
      /fault +owned: The bot cannot read manifest gone.yaml/,
      /fault +unbound: Karmada has scheduled it to no cluster/,
      /fault +absent: Karmada has no Deployment `absent`/,
    ])
      expect(output).toMatch(finding);
    expect(code).toBe(1);
  });

  it("asks for the rights of an app's kind and of its Job checks", async () => {
    const job = {
      apiVersion: "batch/v1",
      kind: "Job",
      spec: { template: { spec: { containers: [{ name: "smoke" }] } } },
    };
    const world = await openWorkload("StatefulSet", {
      noBot: true,
      config: { checks: [{ name: "smoke", job: "smoke.yaml" }] },
      files: { "smoke.yaml": JSON.stringify(job) },
    });
    const allows = ({ verb, resource, subresource }: Right) =>
      resource !== "deployments" &&
      !(subresource ? verb === "delete" : verb === "patch" && !resource.endsWith("policies"));
    const { output } = await doctor(world, allows, { suspension: {} });
    expect(output).toMatch(/fault +The bot may not patch statefulsets.apps in [\w-]+, patch jobs.batch in [\w-]+\.\n/);
    expect(output).toMatch(/warning +The bot may not delete clusters.*\n +→ .*rbac.stuckPods=true/);
    expect(output).toContain("runs in member1 (4), member2 (4)");
  });

  it("finds a Kruise kind that Karmada would propagate in a version that it cannot interpret", async () => {
    const world = await openWorkload("AdvancedDaemonSet", { noBot: true });
    const serving = (kind: string) =>
      doctor(world, () => true, { suspension: {} }, { "/apis/apps.kruise.io/v1beta1": { resources: [{ kind }] } });
    expect((await serving("DaemonSet")).output).toMatch(/fault +http-probe-app: .* Kruise's DaemonSet as v1beta1/);
    expect((await serving("StatefulSet")).output).not.toMatch(/fault +http-probe-app/);
  });

  it.skipIf(!REDIS_SERVER)(`tells a Redis that forgets from one that may${needs}`, async () => {
    const check = async (...args: string[]) => {
      const server = await startRedisServer(...args);
      onTestFinished(() => server.close());
      const levels = [];
      for await (const { level } of checkRedis({ REDIS_URL: server.url })) levels.push(level);
      return levels;
    };
    expect(await check()).toEqual(["ok", "fault"]);
    expect(await check("--save", "60", "1")).toEqual(["ok", "warning"]);
    await expect(check("--maxmemory-policy", "allkeys-lru")).rejects.toThrow("Set noeviction");
  });
});

it("makes no call to Karmada in a rollout that the list of rights lacks", async () => {
  const world = await openWorld({ objects: probeApp({ replicas: 2, clusters: ["member1"] }) });
  const { watches, requests } = world.fleet.sandbox!;
  const before = requests.length;
  await world.type("wave member1 100 --tag v2");
  await world.click(/Finalize/);
  await world.shows(/: finalized\n/);

  const calls = [...watches.map(({ path }) => ({ method: "WATCH", path })), ...requests.slice(before)];
  const unlisted = unlistedCalls(calls, ["base", "Deployment"]);
  expect(calls.map(({ method }) => method)).toContain("DELETE");
  expect(unlisted).toEqual([]);
});
