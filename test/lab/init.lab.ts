import { join } from "node:path";
import { expect, it } from "vitest";
import { loadApps } from "../../src/config/load.js";
import { cli, tempFolder } from "../install/support.js";
import { bodyOf } from "../support/fleet-api.js";
import { probeApp } from "../support/probe-app.js";
import { CHANNEL, DEPLOYER, openWorld } from "../support/world.js";

it("init puts a release's CronJob in the app of its Deployment", async () => {
  const { ns, fleet } = await openWorld({ objects: [], noBot: true });
  const annotations = { "meta.helm.sh/release-name": "shop" };
  const [web, , policy] = probeApp({ name: "web", replicas: 1, clusters: ["member1"] });
  policy.spec.resourceSelectors.push({ apiVersion: "batch/v1", kind: "CronJob" });
  await ns.apply([policy, { ...web, metadata: { name: "web", annotations } }]);
  const template = { spec: { ...web.spec.template.spec, restartPolicy: "Never" } };
  const spec = { schedule: "0 3 * * *", jobTemplate: { spec: { template } } };
  const cronJob = { metadata: { name: "nightly", annotations }, spec };
  bodyOf(await fleet.request("POST", `/apis/batch/v1/namespaces/${ns.name}/cronjobs`, cronJob));
  await expect.poll(() => ns.list("ResourceBinding")).toHaveLength(2);

  const cwd = tempFolder();
  const args = ["init", "--namespace", ns.name, "--channel", CHANNEL, "--deployer", DEPLOYER];
  await cli(args, { cwd, env: { KUBECONFIG: fleet.kubeconfig } }).done;
  expect([...loadApps(join(cwd, "rollout.yaml")).values()]).toMatchObject([
    { name: "shop", workloads: [{ name: "web" }, { kind: "CronJob", name: "nightly" }] },
  ]);
});
