import { dump } from "js-yaml";
import { describe, expect, it } from "vitest";
import { REQUESTS_A_MINUTE } from "../../src/commands/dispatch.js";
import { APP, override, setImage, V1 } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { DEPLOYER, GROUP, GUEST, LEAD, openWorld, OTHER_CHANNEL, VIEWER } from "../support/world.js";
import { configMap, expectAnswers, expectUntouched, recorded } from "./support.js";

describe("a refusal is private, says what to do, is recorded and changes nothing", () => {
  it("for a mistake in the command", async () => {
    const world = await openWorld({ objects: probeApp({ replicas: 4, clusters: ["member1", "member2"] }) });
    const answers = {
      "canray member1": "Did you mean `canary`?",
      "canary membr1 --tag v2": "Did you mean `member1`?",
      "canary member1 --app http-prob-app": `Did you mean \`${APP}\`?`,
      "canary member3 --tag v2": `\`member3\` does not run the app. ${APP} runs in member1, member2.`,
      "canary region=mars --tag v2": "No cluster with `region=mars` runs the app",
      "canary any:3 --tag v2": "`any:3` cannot be met",
      "wave any --tag v2": "`any` is for a canary",
      "canary member1 --tag v2 --replicas 3": "member1 runs 2 pods",
      "canary member1 --tag v1": /changes nothing.*by digest/,
      "canary member1 --image other.example/x:v2": "may not run images from `other.example/x`",
      "canary member1 --env ROLLOUT_LABLE=x": "Did you mean `ROLLOUT_LABEL`?",
      "canary member1 --container web": "goes with `--tag`",
      abort: "no open rollout, so nothing was changed",
      "abort member1": "no open rollout",
      promote: "no open rollout",
      finalize: "no open rollout",
      rollback: "knows none to return to",
      unfreeze: "Nothing is frozen",
      freeze: "needs a `--reason`",
      "skip member1": "needs a `--reason`",
    };
    await expectAnswers(world, answers);
    await expectUntouched(world);
    expect(world.slack.messages("C0DEPLOYS")).toEqual([]);
    expect(await recorded(world, "refusal")).toEqual(
      Object.keys(answers).map((text) => expect.stringContaining(`typed \`/rollout ${text}\` — refused`)),
    );
  });

  it("for the wrong person or channel, and when Slack cannot say who is who", async () => {
    const world = await openWorld({ config: { deployers: [DEPLOYER, GROUP] } });
    expect(await world.ask("canary member1 --tag v2", DEPLOYER, OTHER_CHANNEL)).toContain("No app is operated in this");
    expect(await world.ask(`abort --app ${APP}`, DEPLOYER, OTHER_CHANNEL)).toContain("operated in its own channel");

    const mend = world.slack.intercept(({ method }) => (method === "usergroups.list" ? { status: 500 } : undefined));
    expect(await world.ask("abort", LEAD)).toContain("Slack could not say who is among the `deployers`");
    expect(await world.ask("abort")).toContain("no open rollout");
    mend();
    expect(await world.ask("abort", LEAD)).toContain("no open rollout");

    const changing =
      "canary all --tag v2|plan wave all|promote|finalize|abort|pause|resume|retry|approve|rollback|logs member1|skip member1 --reason x|freeze --reason x|unfreeze";
    const refused = Object.fromEntries(changing.split("|").map((text) => [text, "You are not among the"]));
    await expectAnswers(world, refused, VIEWER);
    await expectAnswers(world, refused, GUEST);
    await expectAnswers(world, { status: "No open rollout", help: "/rollout canary member1" }, VIEWER);
    await expectUntouched(world);
  });

  it("for a release that would not run as written", async () => {
    const world = await openWorld({ config: { manifest: "app.yaml" } });
    async function answerFor(edit: (template: any) => void) {
      const [deployment] = probeApp();
      edit(deployment.spec.template);
      await world.write("app.yaml", dump(deployment));
      return world.ask("canary member1");
    }
    const from = (source: object) => (template: any) => (template.spec.containers[0].envFrom = [source]);

    expect(await world.ask("canary member1")).toContain("cannot read manifest app.yaml: no such file");
    await world.write("app.yaml", "stringData:\n  password: hunter2\n bad: [");
    expect(await world.ask("canary member1")).toMatch(/^(?![^]*hunter2).*cannot read manifest app.yaml.*\(3:/);
    expect(await answerFor(from({ secretRef: { name: "db" } }))).toMatch(
      /Secret `db`, which will not be in member1.*Create it/,
    );
    await world.ns.apply(configMap("settings", { a: "1" }));
    expect(await answerFor(from({ configMapRef: { name: "settings" } }))).toMatch(/ConfigMap `settings`.*Propagate it/);
    expect(await answerFor((template) => (template.spec.containers[0].image = "other.example/x:1"))).toContain(
      "may not run",
    );

    await world.ns.patch("Deployment", APP, { spec: { template: { metadata: { labels: { tier: "web" } } } } });
    await world.ns.patch("Service", APP, { spec: { selector: { tier: "web" } } });
    await world.ns.settled();
    expect(await answerFor(() => {})).toContain(`would leave Service \`${APP}\``);

    await world.ns.apply(override("pinned", [setImage(V1)]));
    await expect
      .poll(() => world.ask("plan canary member2 --tag v2"))
      .toMatch(/In member1, .*pinned.* masks the release/);
    await world.shows("changed outside the bot");
    expect([world.cards().length, await world.leftovers()]).toEqual([1, []]);
  });
});

it("limits each person's requests a minute, and nobody else's", async () => {
  const world = await openWorld();
  for (let typed = 0; typed < REQUESTS_A_MINUTE + 40; typed++) await world.type("help", VIEWER);
  await expect.poll(() => world.answers(VIEWER).length).toBe(REQUESTS_A_MINUTE + 40);
  expect(world.answers(VIEWER).join()).toContain("over 120 requests a minute");
  expect(world.answers(VIEWER).filter((text) => text.includes("*Start*")).length).toBeGreaterThanOrEqual(120);
  expect(await world.ask("status")).toContain("No open rollout");
});
