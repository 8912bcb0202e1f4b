import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { describe, expect, it, onTestFinished } from "vitest";
import { checkRedis } from "../../src/cli/doctor/redis.js";
import { loadApps } from "../../src/config/load.js";
import { rightsOf } from "../../src/kube/rights.js";
import { parseYaml, readYaml } from "../../src/common/yaml.js";
import { end, freePort, onPath, printed, REDIS_SERVER } from "../support/programs.js";
import { launch, tempFolder } from "./support.js";

const HELM = onPath("helm");
const CHART = "charts/karmada-rollout-bot";

function helm(command: string[], settings: string[]) {
  const args = [...command, CHART, "-f", "test/install/values.yaml", ...settings.flatMap((each) => ["--set", each])];
  return execFileSync(HELM!, args, { encoding: "utf8", stdio: "pipe" });
}
const render = (...settings: string[]) => parseYaml(helm(["template", "bot"], settings)) as any[];
const find = (objects: any[], kind: string, name = "bot") =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);
const podOf = (...settings: string[]) => find(render(...settings), "Deployment").spec.template;

describe.skipIf(!HELM)(`the chart${HELM ? "" : " (skipped: no helm on PATH)"}`, () => {
  it.each(["bot", "karmada-rbac", "member-rbac"])("passes helm lint for %s", (part) => {
    expect(helm(["lint", "--strict"], [`part=${part}`])).toContain("0 chart(s) failed");
  });

  it("has the package's version", () => {
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    expect(readYaml(`${CHART}/Chart.yaml`)[0]).toMatchObject({ appVersion: version });
  });

  it.each(["image.repository", "existingSecret", "kubeconfig.existingSecret"])("asks for %s", (key) => {
    expect(() => render(`${key}=`)).toThrow(`${key}: name the`);
  });

  it("runs three restricted replicas that stay ready without Karmada, and holds no Secret", () => {
    const objects = render();
    const { replicas, template } = find(objects, "Deployment").spec;
    expect(replicas).toBe(3);
    expect(template.spec.containers[0].readinessProbe.httpGet.path).toBe("/readyz?exclude=karmada&exclude=slack");
    expect(find(objects, "PodDisruptionBudget").spec).toEqual({
      maxUnavailable: 1,
      selector: { matchLabels: template.metadata.labels },
    });
    for (const { spec } of [template, find(objects, "StatefulSet", "bot-redis").spec.template]) {
      expect(spec.securityContext).toMatchObject({ runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } });
      expect(spec.containers[0].securityContext).toMatchObject({
        allowPrivilegeEscalation: false,
        capabilities: { drop: ["ALL"] },
      });
    }
    expect(objects.filter(({ kind }) => /Secret|Role/.test(kind))).toEqual([]);
  });

  it("writes a configuration that loads, and leaves it to the running pods to take up a change", () => {
    const file = join(tempFolder(), "rollout.yaml");
    writeFileSync(file, find(render("config.apps.web.approvals=1"), "ConfigMap").data["rollout.yaml"]);
    expect([...loadApps(file).keys()]).toEqual(["cart", "ledger", "web"]);
    const pod = podOf();
    expect(podOf("config.apps.web.gitops=true", "files.web=x")).toEqual(pod);
    // Kubernetes never updates a file that is mounted by subPath.
    expect(JSON.stringify(pod)).not.toContain("subPath");
  });

  it("takes an app's namespace from `defaults`, and its kinds from `workloads`", () => {
    const settings = [
      "config.defaults.namespace=data",
      "config.defaults.channel=C0DATA",
      "config.defaults.deployers={U0DATA}",
      "config.apps.db.workloads={statefulset/db,DaemonSet/agent}",
      "config.apps.mesh.workload=sidecarset/mesh",
    ];
    const file = join(tempFolder(), "rollout.yaml");
    writeFileSync(file, find(render(...settings), "ConfigMap").data["rollout.yaml"]);
    expect(loadApps(file).get("db")).toMatchObject({ namespace: "data", channel: "C0DATA" });

    const objects = render("part=karmada-rbac", ...settings);
    const bound = objects.filter(({ kind }) => kind === "RoleBinding").map(({ metadata }) => metadata.namespace);
    expect(bound.toSorted((a, b) => a.localeCompare(b))).toEqual(["books", "data", "shop"]);
    const resources = find(objects, "ClusterRole", "bot-namespace").rules.flatMap((rule: any) => rule.resources);
    expect(resources).toEqual(expect.arrayContaining(["deployments", "statefulsets", "daemonsets"]));
    expect(resources).not.toContain("clonesets");
    expect(find(render("part=member-rbac", ...settings), "ClusterRole", "bot-member-cluster")).toBeDefined();
    expect(() => render("part=karmada-rbac", "config.apps.db.guard=true")).toThrow("db.namespace is missing");
  });

  it("takes an image by digest, and an external Redis from the Secret", () => {
    expect(podOf("image.tag=sha256:abc").spec.containers[0].image).toBe("registry.example/rollout-bot@sha256:abc");
    expect(render("redis.bundled=false").filter(({ metadata }) => metadata.name === "bot-redis")).toEqual([]);
    expect(podOf("redis.bundled=false").spec.containers[0].env).toContainEqual({
      name: "REDIS_URL",
      valueFrom: { secretKeyRef: { name: "rollout-bot", key: "REDIS_URL" } },
    });
  });

  it.skipIf(!REDIS_SERVER)(
    "bundles a Redis that needs its password and survives a kill (needs redis-server)",
    async () => {
      const { command, args } = find(render(), "StatefulSet", "bot-redis").spec.template.spec.containers[0];
      const [cwd, port] = [tempFolder(), await freePort()];
      const start = (REDISCLI_AUTH: string) =>
        launch([...command, ...args, "--bind", "127.0.0.1", "--port", String(port)], { cwd, env: { REDISCLI_AUTH } });
      const connect = (password?: string) => {
        const redis = new Redis({ host: "127.0.0.1", port, password, enableReadyCheck: false }).on("error", () => {});
        onTestFinished(() => redis.disconnect());
        return redis;
      };
      for (const password of ["", "a/b"]) expect((await start(password).done).code).toBe(1);

      const first = start("abc123");
      await printed(first.child, /Ready to accept/);
      await expect(connect().get("kept")).rejects.toThrow("NOAUTH");
      await connect("abc123").set("kept", "yes");
      await end(first.child);
      await printed(start("abc123").child, /Ready to accept/);
      expect(await connect("abc123").get("kept")).toBe("yes");
      for await (const finding of checkRedis({ REDIS_URL: `redis://:abc123@127.0.0.1:${port}` }))
        expect(finding.level).toBe("ok");
    },
  );

  it("grants what doctor asks for, and no more", () => {
    const { properties } = JSON.parse(readFileSync(`${CHART}/values.schema.json`, "utf8")).properties.rbac;
    const all = ["workloads", "jobChecks"].map((key) => `rbac.${key}={${properties[key].items.enum.join()}}`);
    all.push("config.kinds[0].apiVersion=GROUP/v1,config.kinds[0].plural=PLURAL,config.kinds[0].kind=Any");
    for (const [settings, features] of [
      [
        [...all, "rbac.routes=true", "rbac.guard=true", "rbac.configMaps=true"],
        Object.keys(readYaml(`${CHART}/rights.yaml`)[0] as object),
      ],
      [["rbac.secrets=false"], ["base", "Deployment", "proxy"]],
      [
        ["rbac.secrets=false", "config.kinds[0].apiVersion=example.io/v1,config.kinds[0].kind=WebApp"],
        ["base", "Deployment", "proxy", { apiVersion: "example.io/v1", kind: "WebApp", plural: "webapps" }],
      ],
      [
        ["rbac.secrets=false", "config.defaults.route=web"],
        ["base", "Deployment", "proxy", "route"],
      ],
      [
        ["rbac.secrets=false", "config.defaults.before[0].name=migrate"],
        ["base", "Deployment", "proxy", "Job"],
      ],
      [
        ["rbac.secrets=false", "config.defaults.guard=true"],
        ["base", "Deployment", "proxy", "guard"],
      ],
      [["config.defaults.guard=true"], ["base", "Deployment", "proxy", "guard", "secrets", "keepSecrets"]],
      [["rbac.workloads={StatefulSet}"], ["base", "StatefulSet", "proxy", "stuckPods", "secrets"]],
      [
        ["rbac.workloads={StatefulSet}", "rbac.stuckPods=false"],
        ["base", "StatefulSet", "proxy", "secrets"],
      ],
    ] as const) {
      const objects = ["karmada-rbac", "member-rbac"].flatMap((part) =>
        render(`part=${part}`, "rbac.configMaps=false", ...settings),
      );
      for (const scope of ["cluster", "namespace", "member", "memberCluster"] as const) {
        const role = find(objects, "ClusterRole", `bot-${scope.replace("Cluster", "-cluster")}`);
        const granted = (role?.rules ?? []).flatMap(({ apiGroups, resources, verbs }: any) =>
          resources.flatMap((resource: string) => verbs.map((verb: string) => `${verb} ${apiGroups[0]} ${resource}`)),
        );
        const asked = features
          .flatMap((feature) => rightsOf(feature, scope))
          .map(
            ({ verb, group, resource, subresource }) =>
              `${verb} ${group} ${resource}${subresource ? `/${subresource}` : ""}`,
          );
        expect(new Set(granted)).toEqual(new Set(asked));
      }
    }
  });

  it("binds the writes in the apps' namespaces alone, and leaves the proxy out when told to", () => {
    const objects = render("part=karmada-rbac", "rbac.proxy=false");
    const bindings = objects.filter(({ roleRef }) => roleRef?.name === "bot-namespace");
    expect(bindings.map(({ kind, metadata }) => `${kind} ${metadata.namespace}`)).toEqual([
      "RoleBinding shop",
      "RoleBinding books",
    ]);
    expect(new Set(find(objects, "ClusterRole", "bot-cluster").rules.flatMap(({ verbs }: any) => verbs))).toEqual(
      new Set(["list", "watch"]),
    );
    expect(JSON.stringify(objects)).not.toContain("proxy");
  });
});
