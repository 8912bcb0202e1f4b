import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { GUARD_LABEL } from "../src/karmada/names.js";
import { tempFolder } from "./install/support.js";
import { APP } from "./support/fleet-objects.js";
import { MEMBERS, openWorld } from "./support/world.js";

const executablePath =
  process.env.CHROMIUM_PATH ??
  ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)))
    .find((path) => existsSync(path));

async function startDemo(...args: string[]) {
  const temp = mkdtempSync(join(tmpdir(), "demo-test-"));
  const child = spawn(process.execPath, ["dist/cli.js", "demo", ...args], {
    env: { ...process.env, TMPDIR: temp },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(temp, { recursive: true });
  });
  const url = await new Promise<string>((resolve, reject) => {
    child.stdout.on("data", (data) => {
      const found = /Open (http:\S+)/.exec(String(data))?.[1];
      if (found) resolve(found);
    });
    child.on("exit", (code) => reject(new Error(`The demo ended with code ${code}`)));
  });
  return { url, child, exited, temp };
}

const six = (tag: string) => Array(6).fill(tag);

const needs = executablePath ? "" : " (skipped: no Chromium on PATH or in CHROMIUM_PATH)";

test.skipIf(!executablePath)(`the demo page takes a canary to promotion, and Ctrl-C ends it all${needs}`, async () => {
  const { url, child, exited, temp } = await startDemo();
  const { page, type, channel, errors, cluster, readyPods } = await openPage(url);
  await expect.poll(() => readyPods("member1")).toEqual(six("v1"));

  await type("/rollout canary member1 --tag v2");
  await expect.poll(() => readyPods("member1")).toEqual([...six("v1"), "v2"]);
  expect(await cluster("member1").locator(".canary").allTextContents()).toEqual(["canary"]);

  await channel
    .getByRole("button", { name: /Promote/ })
    .first()
    .click();
  await page.getByRole("dialog").getByRole("button").last().click();
  await expect.poll(() => readyPods("member1")).toEqual(six("v2"));
  expect(await readyPods("member2")).toEqual(six("v1"));

  await channel.getByRole("link", { name: /\d+ repl/ }).click();
  const replies = page.getByRole("log", { name: "Thread" }).locator("article:not(:first-child)");
  await expect.poll(async () => (await replies.allTextContents()).join("\n")).toContain("@deployer");
  await page.getByLabel("Close the thread").click();

  await page.getByLabel("You are").selectOption({ label: "viewer" });
  await type("/rollout abort");
  await expect.poll(async () => (await channel.locator(".private").allTextContents()).join("\n")).toMatch(/deployer/);
  expect(await readyPods("member1")).toEqual(six("v2"));
  expect(errors).toEqual([]);

  child.kill("SIGINT");
  expect(await exited).toEqual([0, null]);
  await expect(fetch(url)).rejects.toThrow("fetch failed");
  expect(readdirSync(temp)).toEqual([]);
});

test.skipIf(!executablePath)(`the demo draws the requests of an app with a route${needs}`, async () => {
  const { type, errors, cluster } = await openPage((await startDemo("--route")).url);
  const shares = (name: string) => cluster(name).locator(".requests li").allTextContents();
  await expect.poll(() => shares("member1")).toEqual(["100%"]);
  await type("/rollout canary member1 --weight 1 --tag v2");
  await expect.poll(() => shares("member1")).toEqual(["99%", "1%"]);
  expect([await shares("member2"), errors]).toEqual([["100%"], []]);
});

test.skipIf(!executablePath)(`the demo's clusters can be chosen by region, as in the README${needs}`, async () => {
  const { type, readyPods } = await openPage((await startDemo()).url);
  await type("/rollout canary region=eu --tag v2");
  const withCanary = [...six("v1"), "v2"];
  await expect.poll(() => Promise.all(MEMBERS.map(readyPods))).toEqual([withCanary, withCanary, six("v1")]);
});

async function openPage(url: string) {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(url);
  const command = page.getByLabel("Command");
  const type = async (text: string) => {
    await command.fill(text);
    await page.keyboard.press("Enter");
  };
  const cluster = (name: string) => page.getByRole("region", { name });
  const readyPods = (name: string) => cluster(name).locator(".pod.ready .tag").allTextContents();
  return { page, errors, command, type, cluster, readyPods, channel: page.getByRole("log", { name: "Channel" }) };
}

test.skipIf(!executablePath)(
  `the demo stops a bad commit at one pod, and takes the next through its steps${needs}`,
  { timeout: 180_000 },
  async () => {
    const { page, channel, errors, readyPods } = await openPage((await startDemo()).url);
    const fleet = () => Promise.all(MEMBERS.map(readyPods));
    const says = (text: RegExp) => expect.poll(() => channel.innerText(), { timeout: 90_000 }).toMatch(text);
    const drawn = new Set<string>();
    await page.exposeFunction("saw", (titles: string[]) => titles.forEach((title) => drawn.add(title.split(",")[0]!)));
    await page.evaluate(`new MutationObserver(() => saw([...document.querySelectorAll(".pods .pod")].map((pod) => pod.title)))
      .observe(document.getElementById("clusters"), { childList: true, subtree: true })`);
    const podsOf = (tag: string) => [...drawn].filter((pod) => pod.endsWith(`: ${tag}`));
    async function ship(commit: string, tag: string) {
      await page.getByRole("button", { name: `Push a ${commit} commit` }).click();
      const offer = channel.locator("article", {
        hasText: new RegExp(`holds a new revision.*commit \\w{12}[^]*:${tag}`),
      });
      await offer.waitFor();
      expect([await fleet(), podsOf(tag)]).toEqual([MEMBERS.map(() => six("v1")), []]);
      await offer.getByRole("button", { name: "Start" }).click();
      await page.getByRole("dialog").getByRole("button").last().click();
    }

    await ship("bad", "v2-crash");
    await says(/failed and was undone/);
    expect(podsOf("v2-crash")).toHaveLength(1);
    await ship("good", "v3");
    await expect.poll(fleet).toEqual([[...six("v1"), "v3"], six("v1"), six("v1")]);
    await says(/: finalized/);
    await expect.poll(fleet).toEqual(MEMBERS.map(() => six("v3")));
    expect(errors).toEqual([]);
  },
);

test("the demo sets no guard on a Karmada that it is given, and pushes nothing there", async () => {
  const { fleet, ns } = await openWorld({ noBot: true });
  const { url } = await startDemo("--kubeconfig", fleet.kubeconfig);
  const act = (action: object) =>
    fetch(`${url}act?user=U0DEPLOYER1`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(action),
    });
  expect(await (await fetch(`${url}setup`)).json()).toMatchObject({ canPush: false, apps: [APP] });
  expect(await (await act({ type: "push", commit: "good" })).json()).toEqual({
    error: expect.stringContaining("sample app"),
  });

  // By the time that its canary runs, the bot has looked at the app many times.
  await act({ type: "command", text: "/rollout canary member1 --tag v2" });
  await expect.poll(() => ns.pods("member1").filter(({ ready }) => ready)).toHaveLength(3);
  expect((await ns.list("OverridePolicy")).filter(({ metadata }) => metadata.labels?.[GUARD_LABEL])).toEqual([]);
  expect((await ns.get("Deployment", APP)).spec.template.spec.containers[0].image).toMatch(/:v1$/);
});

test.skipIf(!executablePath)(
  `the demo page keeps focus, typed text, the person and past commands${needs}`,
  async () => {
    const { page, command, type, channel } = await openPage((await startDemo()).url);
    await page.getByLabel("You are").selectOption({ label: "deployer 2" });
    await type("/rollout canary member1 --tag v2");
    await channel.getByRole("button", { name: "Abort" }).focus();
    await channel.getByRole("button", { name: "Finalize" }).waitFor();
    expect(await page.locator(":focus").textContent()).toBe("Abort");

    await command.fill("/rollout sta");
    await page.reload();
    await expect.poll(() => command.inputValue()).toBe("/rollout sta");
    expect(await page.getByLabel("You are").inputValue()).toBe("U0DEPLOYER2");
    await command.press("ArrowUp");
    expect(await command.inputValue()).toBe("/rollout canary member1 --tag v2");
    await command.press("ArrowDown");
    expect(await command.inputValue()).toBe("/rollout sta");
  },
);

test.each([
  [{ approvers: ["S0LEADS"] }, ["deployer", "deployer 2", "approver", "approver 2", "viewer"]],
  [{}, ["deployer", "deployer 2", "deployer 3", "viewer"]],
])("the demo has enough people for two approvals by others, with %j", async (roles, names) => {
  const file = join(tempFolder(), "rollout.yaml");
  const app = { namespace: "default", channel: "C0123", deployers: ["S0TEAM"], approvals: 2, selfApproval: false };
  writeFileSync(file, JSON.stringify({ apps: { "http-probe-app": { ...app, ...roles } } }));
  const { url } = await startDemo("--config", file);
  const { users } = (await (await fetch(`${url}setup`)).json()) as any;
  expect(users.map(({ name }: any) => name)).toEqual(names);
});

test("the demo casts the people of `defaults`, and finds its Job beside the given file", async () => {
  const file = join(tempFolder(), "rollout.yaml");
  const job = {
    apiVersion: "batch/v1",
    kind: "Job",
    spec: { template: { spec: { containers: [{ name: "smoke" }] } } },
  };
  writeFileSync(join(file, "../smoke.yaml"), JSON.stringify(job));
  const people = { channel: "your-channel-id", deployers: ["your-user-id"], approvers: ["S0LEADS"], approvals: 2 };
  const defaults = { namespace: "default", ...people, checks: [{ name: "smoke", job: "smoke.yaml" }] };
  writeFileSync(file, JSON.stringify({ defaults, apps: { shop: { workloads: ["deployment/http-probe-app"] } } }));
  const { url } = await startDemo("--config", file);
  const { users, apps } = (await (await fetch(`${url}setup`)).json()) as any;
  expect(apps).toEqual(["shop"]);
  expect(users.map(({ name }: any) => name)).toEqual(["deployer", "deployer 2", "approver", "approver 2", "viewer"]);
});

test("the demo takes commands only as JSON from its own page", async () => {
  const { url } = await startDemo();
  const post = (headers: Record<string, string>) =>
    new Promise((resolve, reject) => {
      const options = { method: "POST", headers: { "content-type": "application/json", ...headers } };
      request(`${url}act?user=U0DEPLOYER1`, options, (response) => resolve(response.resume().statusCode))
        .on("error", reject)
        .end(JSON.stringify({ type: "command", text: "help" }));
    });
  expect(await post({ origin: new URL(url).origin })).toBe(200);
  expect(await post({ origin: "https://elsewhere.example" })).toBe(403);
  expect(await post({ host: "elsewhere.example" })).toBe(403);
  expect(await post({ "content-type": "text/plain" })).toBe(415);
});
