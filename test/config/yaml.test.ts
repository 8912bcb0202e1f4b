import { spawnSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { loadKubeconfig } from "../../src/kube/kubeconfig.js";
import { manifestFrom } from "../../src/release/manifest.js";
import { parseYaml, readYaml } from "../../src/common/yaml.js";
import { fileWith } from "./files.js";

const WEB = { kind: "Deployment", name: "web", namespace: "shop" };
function read(documents: unknown[], workload = WEB) {
  const running = new Map([[workload.name, { spec: { containers: [] } }]]);
  const { templates, rest } = manifestFrom(documents, "web.yaml", [workload], running, false);
  return { template: templates.get(workload.name)!, rest };
}

// The expected values are those of `kubectl patch --local -o json`.
describe("a manifest, as kubectl reads it", () => {
  it.each<[string, unknown]>([
    ["[0644, 0o17, -0644, 089, 0x1F, 0X1f, 0b11, +12, 1_000]", [420, 15, -420, 89, 31, 31, 3, 12, 1000]],
    ["[1.10, 1e3, 1E3, 1e-3, .5, 1., 1_0.5]", [1.1, 1000, 1000, 0.001, 0.5, 1, 10.5]],
    ["[yes, No, y, n, on, OFF, tRue, ~, Null]", [true, false, true, false, true, false, "tRue", null, null]],
    [
      '[12:30, 190:20:30.15, 2024-01-02, "0644", !!str 12, =, <<]',
      ["12:30", "190:20:30.15", "2024-01-02", "0644", "12", "=", "<<"],
    ],
    ["{yes: 1, 010: 2, 1.10: 3}", { true: 1, 8: 2, 1.1: 3 }],
    ["[&b {x: 1}, {<<: *b, x: 5}, {x: 5, <<: *b}, {<<: [{x: 7}, *b]}]", [{ x: 1 }, { x: 5 }, { x: 1 }, { x: 7 }]],
  ])("has %s", (text, value) => {
    expect(parseYaml(text)).toEqual([value]);
  });

  it("may have empty documents, Lists and anchors", () => {
    const { template, rest } = read([{ kind: "List", items: null }, ...readYaml("test/fixtures/web.yaml")]);
    expect(template).toMatchObject({
      metadata: { labels: { app: "web", tier: "front" } },
      spec: {
        automountServiceAccountToken: false,
        containers: [{ env: [{ value: "12:30" }] }],
        volumes: [{ configMap: { defaultMode: 420 } }],
      },
    });
    expect(rest.map(({ kind }) => kind)).toEqual(["ConfigMap", "Deployment"]);
  });

  it("is refused when a ConfigMap that the pods read has its kind in another case", () => {
    const container = { name: "web", image: "web", envFrom: [{ configMapRef: { name: "settings" } }] };
    const running = new Map([["web", { spec: { containers: [container] } }]]);
    const documents = parseYaml("{apiVersion: v1, kind: Configmap, metadata: {name: settings}}");
    expect(() => manifestFrom(documents, "web.yaml", [WEB], running, true)).toThrow(
      "Expected one ConfigMap `settings` of namespace shop in web.yaml, which has Configmap settings",
    );
  });

  it("is refused with the cause when the workload is absent, doubled or broken", () => {
    const documents = readYaml("test/fixtures/web.yaml");
    expect(() => read(documents, { ...WEB, name: "api" })).toThrow("which has ConfigMap web-v2, Deployment web");
    expect(() => read([...documents, ...documents])).toThrow("Expected one Deployment `web`");
    expect(() => read([{ kind: "Deployment" }])).toThrow("document 1 has a bad `apiVersion`");
    expect(() => read(Array(201).fill(documents[1]))).toThrow("over 200 objects");
  });
});

describe("under a memory cap, the start refuses", () => {
  const levels = (item: (below: string) => string) =>
    Array.from({ length: 30 }, (_, level) => `a${level + 1}: &a${level + 1} ${item(`*a${level}`)}`).join("\n");
  it.each([
    ["an alias bomb", `a0: &a0 {x: 1}\n${levels((below) => `[${Array(9).fill(below).join()}]`)}`, "too large"],
    ["a long text with many aliases", `a: &a ${"x".repeat(400_000)}\nb: [${"*a,".repeat(100_000)}]`, "too large"],
    ["an alias of itself", "a: &a [*a]", "nest deeper than 64"],
    ["deep nesting", "[".repeat(500_000), "maxDepth"],
    ["a huge file", `# ${"x".repeat(1_100_000)}`, "larger than"],
  ])("%s", (_, text, cause) => {
    const script = `import("./dist/config/load.js").then(({ loadApps }) => loadApps(process.argv[1])).catch((error) => console.log(error.message))`;
    const child = spawnSync(process.execPath, ["--max-old-space-size=96", "-e", script, fileWith(text)], {
      encoding: "utf8",
      timeout: 20_000,
    });
    expect(child.stdout).toContain(cause);
  });
});

it("says that a kubeconfig has no current context, and which it has", () => {
  const path = fileWith("contexts: [{name: karmada, context: {cluster: karmada}}]");
  expect(() => loadKubeconfig(path)).toThrow("has no current-context; it has: karmada");
});
