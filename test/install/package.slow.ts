// Each way to install, outside the checkout and from the files that Git would carry.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { end, printed } from "../support/programs.js";
import { openWorld } from "../support/world.js";
import { launch, tempFolder } from "./support.js";

/** Without what the npm that runs the tests, or Vitest, adds: its PATH would lend the checkout's compiler. */
const SHELL = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(?!config_(registry|cache|userconfig)$)|GIT_|NODE_ENV)/.test(name),
    ),
  ),
  PATH: process.env
    .PATH!.split(":")
    .filter((folder) => !folder.includes("node_modules"))
    .join(":"),
};

async function sh(command: string, cwd: string) {
  const { code, output } = await launch(["sh", "-c", command], { cwd, env: SHELL }).done;
  expect(code, `${command}\n${output}`).toBe(0);
}

function freshCheckout() {
  const folder = tempFolder();
  const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    encoding: "utf8",
  });
  for (const file of files.split("\0").filter((name) => name !== "node_modules" && existsSync(name)))
    cpSync(file, join(folder, file));
  return folder;
}

async function expectDemo(program: string[], cwd: string) {
  const demo = launch([...program, "demo"], { cwd });
  const url = /Open (http:\S+)/.exec(await printed(demo.child, /Open http:\S+\s/))![1]!;
  const parts = [...(await (await fetch(url)).text()).matchAll(/(?:src|href)="([^":]+\.(?:js|css))"/g)];
  expect(parts.length).toBeGreaterThan(1);
  for (const [, path] of parts) expect((await fetch(new URL(path!, url))).status, path).toBe(200);
  await end(demo.child, "SIGINT");
  expect(demo.child.exitCode).toBe(0);
}

async function expectToWork(program: string[], cwd: string, start = ["start"], env = {}) {
  const world = await openWorld({ noBot: true, env: { LOG_LEVEL: "info", ...env } });
  const bot = launch([...program, ...start], { cwd, env: world.env });
  await printed(bot.child, /"started"/);
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
  expect(world.pods("member1")).toEqual({ v1: 2, v2: 1 });
  await end(bot.child, "SIGTERM");
  expect(bot.child.exitCode).toBe(0);

  // It reads files that are not code.
  const { output } = await launch([...program, "doctor"], { cwd, env: world.env }).done;
  expect(output).toContain("every scope in app-manifest.yml");
  expect(output).not.toContain("ENOENT");
}

it("installs globally from the tarball of a fresh clone", async () => {
  const [source, home] = [freshCheckout(), tempFolder()];
  await sh(`npm pack --pack-destination ${home}`, source);
  await sh(`npm install --global --prefix ${home} --no-audit --no-fund ./${readdirSync(home)[0]}`, home);
  await expectDemo([join(home, "bin/rollout-bot")], home);
  await expectToWork([join(home, "bin/rollout-bot")], home);
});

it("installs into a project from a Git URL", async () => {
  const [source, home] = [freshCheckout(), tempFolder()];
  await sh("git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test", source);
  await sh(`echo {} >package.json && npm install --no-audit --no-fund git+${pathToFileURL(source).href}`, home);
  await expectDemo([join(home, "node_modules/.bin/rollout-bot")], home);
  await expectToWork([join(home, "node_modules/.bin/rollout-bot")], home);
});

it("installs its production dependencies alone, with no compiler to build with", async () => {
  const source = freshCheckout();
  await sh("npm ci --omit=dev --no-audit --no-fund", source);
  expect(["zod", "typescript"].map((name) => existsSync(join(source, "node_modules", name)))).toEqual([true, false]);
});

it("runs from what the Dockerfile's steps make in empty folders", async () => {
  const lines = (file: string) =>
    readFileSync(file, "utf8")
      .split("\n")
      .filter((line) => /^[^#]/.test(line));
  const [source, context] = [freshCheckout(), tempFolder()];
  const [everything, ...exceptions] = lines(".dockerignore");
  expect(everything).toBe("*");
  for (const line of exceptions) cpSync(join(source, line.slice(1)), join(context, line.slice(1)), { recursive: true });

  const targets = new Map<string | undefined, string>();
  let image: Record<string, string> = {};
  let [root, cwd] = ["", ""];
  for (const line of lines("Dockerfile")) {
    const [instruction = "", ...words] = line.split(" ");
    if (instruction === "FROM") {
      targets.set(words[2], (root = tempFolder()));
      image = {};
    } else if (instruction === "WORKDIR") mkdirSync((cwd = join(root, words[0]!)));
    else if (instruction === "RUN") await sh(words.join(" "), cwd);
    else if (instruction === "COPY") {
      const from = words[0]!.startsWith("--from=") ? targets.get(words.shift()!.slice("--from=".length))! : context;
      const target = words.pop()!;
      for (const path of words.map((word) => join(from, word))) {
        const name = target.endsWith("/") && statSync(path).isFile() ? basename(path) : "";
        cpSync(path, join(cwd, target, name), { recursive: true, verbatimSymlinks: true });
      }
    } else image[instruction] = words.join(" ");
  }

  expect(Object.keys(image)).toEqual(["ENV", "USER", "EXPOSE", "ENTRYPOINT", "CMD"]);
  expect(image.USER).toMatch(/^[1-9]\d*:[1-9]\d*$/);
  const tools = ["src", "node_modules/typescript", "node_modules/vitest"];
  const sandbox = ["dist/sandbox", "assets", "node_modules/js-redis-server"];
  expect([...tools, ...sandbox].filter((path) => existsSync(join(cwd, path)))).toEqual([]);
  const entrypoint = (JSON.parse(image.ENTRYPOINT!) as string[]).map((word) => word.replace(/^\//, `${root}/`));
  expect(await launch([...entrypoint, "demo"], { cwd }).done).toEqual({
    code: 1,
    output: expect.stringMatching(/^rollout-bot: the image leaves out the stand-ins .* `npm run demo`/),
  });
  await expectToWork(entrypoint, cwd, JSON.parse(image.CMD!), Object.fromEntries([image.ENV!.split("=")]));
});
