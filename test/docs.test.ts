// The docs' examples work, and their links lead somewhere.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { dump, load } from "js-yaml";
import { expect, it } from "vitest";
import { parseCommand } from "../src/commands/parse/command.js";
import { loadConfig } from "../src/commands/steps.js";
import { appFields } from "../src/config/schema.js";
import { tempFolder } from "./install/support.js";

const PAGES = ["README.md", ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))];
const read = (path: string) => readFileSync(path, "utf8");
const found = (page: string, pattern: RegExp) => [...read(page).matchAll(pattern)].map(([, text]) => text!);

it("has commands in the README that parse", () => {
  const verbs = found("README.md", /^\/rollout (.+?)(?: {2}|$)/gm).flatMap((line) => line.split(" | "));
  expect(verbs.map((text) => parseCommand(text).verb)).toEqual(expect.arrayContaining(["canary", "wave", "rollback"]));
});

it("has examples of configuration that load, with their steps", () => {
  const file = join(tempFolder(), "rollout.yaml");
  const app = { namespace: "default", channel: "C0123456789", deployers: ["U0123456789"] };
  const texts = PAGES.flatMap((page) => found(page, /^```yaml\n([^]*?)^```/gm));
  const isJob = (text: string) => /^# \w+\.yaml\napiVersion: batch/.test(text);
  for (const job of texts.filter(isJob)) writeFileSync(join(dirname(file), job.slice(2, job.indexOf("\n"))), job);
  const examples = texts.map((text) => load(text) as any).filter(({ apiVersion }) => !apiVersion);
  expect(examples.length).toBeGreaterThan(4);
  for (const example of examples) {
    writeFileSync(file, dump(example.config ?? (example.apps ? example : { apps: { web: { ...app, ...example } } })));
    expect(loadConfig(file).size).toBeGreaterThan(0);
  }
});

it("has a guide whose configuration guards the workload that its policy places", () => {
  const [policy, config] = found("docs/guide.md", /^```yaml\n([^]*?)^```/gm);
  const { resourceSelectors, placement } = (load(policy!) as any).spec;
  const file = join(tempFolder(), "rollout.yaml");
  writeFileSync(file, config!);
  const { guard, workload, steps } = loadConfig(file).get("web")!;
  expect(guard).toBe(true);
  expect(resourceSelectors).toContainEqual({ apiVersion: "apps/v1", kind: workload.kind, name: workload.name });
  expect(placement.clusterAffinity.clusterNames).toContain(parseCommand(steps![0]!).clusters[0]);
});

it("lists every page in the README", () => {
  expect(PAGES.slice(1).filter((page) => !read("README.md").includes(`](${page}) `))).toEqual([]);
});

it("names every key of an app", () => {
  const page = read("docs/configuration.md");
  expect(Object.keys(appFields.shape).filter((key) => !page.includes(`\`${key}\``))).toEqual([]);
});

it.each(PAGES)("has no broken link in %s", (page) => {
  const broken = found(page, /\]\((?!https?:)(.+?)\)/g).filter((link) => {
    const [file, anchor] = link.split("#");
    const path = file ? join(dirname(page), file) : page;
    const anchors = () =>
      found(path, /^#+ (.+)/gm).map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
    return !existsSync(path) || (anchor !== undefined && !anchors().includes(anchor));
  });
  expect(broken).toEqual([]);
});
