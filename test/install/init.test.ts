import { join } from "node:path";
import { expect, it } from "vitest";
import { loadApps } from "../../src/config/load.js";
import { probeApp } from "../support/probe-app.js";
import { CHANNEL, DEPLOYER, openWorld } from "../support/world.js";
import { workloadOf } from "../workloads/world.js";
import { cli, tempFolder } from "./support.js";

const ofRelease = (name: string) => ({ annotations: { "meta.helm.sh/release-name": name } });
const ofInstance = (name: string) => ({ labels: { "app.kubernetes.io/instance": name } });
const marked = (object: any, marks: object) => ({ ...object, metadata: { ...object.metadata, ...marks } });
const deployment = (name: string, marks = {}) => marked(probeApp({ name, replicas: 1 })[0], marks);

it("init proposes an app for each Helm release or instance, and says what it leaves out", async () => {
  const world = await openWorld({ objects: [], noBot: true });
  const workloads = [
    deployment("web", { ...ofRelease("shop"), ...ofInstance("umbrella") }),
    deployment("worker", ofRelease("shop")),
    marked(workloadOf("StatefulSet", "db"), ofInstance("shop")),
    marked(workloadOf("StatefulSet", "web"), ofRelease("shop")),
    deployment("shop"),
    deployment("ledger", ofInstance("Team_Books")),
    ...Array.from({ length: 21 }, (_, index) => deployment(`part-${index + 10}`, ofRelease("large"))),
  ];
  const resourceSelectors = workloads.map(({ apiVersion, kind, metadata: { name } }) => ({ apiVersion, kind, name }));
  const placement = { clusterAffinity: { clusterNames: ["member1"] } };
  await world.ns.apply([{ ...probeApp()[2], spec: { resourceSelectors, placement } }, ...workloads]);
  await expect.poll(() => world.ns.list("ResourceBinding")).toHaveLength(workloads.length);

  const cwd = tempFolder();
  const args = ["init", "--channel", CHANNEL, "--deployer", DEPLOYER];
  const { code, output } = await cli(args, { cwd, env: { KUBECONFIG: world.env.KUBECONFIG } }).done;
  expect(code).toBe(0);
  expect(output.match(/^Left out .*/gm)).toEqual([
    `Left out deployment/part-30 in ${world.ns.name}: an app has at most 20 workloads, and large has more.`,
    expect.stringContaining(`statefulset/web in ${world.ns.name}: deployment/web has the same name`),
  ]);
  const apps = [...loadApps(join(cwd, "rollout.yaml")).values()];
  expect(Object.fromEntries(apps.map((app) => [app.name, app.workloads.map(({ name }) => name)]))).toEqual({
    shop: ["web", "worker", "db"],
    "shop-2": ["shop"],
    "team-books": ["ledger"],
    large: Array.from({ length: 20 }, (_, index) => `part-${index + 10}`),
  });
});
