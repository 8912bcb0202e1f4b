import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { expect, it } from "vitest";
import { CANARY, openFastWorld, STABLE } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { lastNewsIs, reconfigure } from "../support/reload.js";
import { started } from "../support/witness.js";
import { DEPLOYER, OTHER_CHANNEL } from "../support/world.js";

it("takes up apps of a new namespace, kind and context under an open rollout, which goes on undisturbed", async () => {
  const world = await openFastWorld({ noBot: true });
  const kubeconfig = load(readFileSync(world.env.KUBECONFIG, "utf8")) as any;
  const current = kubeconfig.contexts.find(({ name }: any) => name === kubeconfig["current-context"]);
  kubeconfig.contexts.push({ ...current, name: "second" });
  world.env.KUBECONFIG = join(world.dir, "kubeconfig");
  writeFileSync(world.env.KUBECONFIG, JSON.stringify(kubeconfig));
  const other = await world.fleet.namespace();
  await other.apply(["cart", "ledger"].flatMap((name) => probeApp({ name, replicas: 1, clusters: ["member2"] })));
  await other.settled();
  await world.runBot();
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
  const witness = world.ns.witness();
  const entries = async () => (await world.audit()).filter(({ app }) => app === APP);
  const before = await entries();

  const elsewhere = { namespace: other.name, channel: OTHER_CHANNEL };
  await reconfigure(world, {
    [APP]: {},
    cart: elsewhere,
    ledger: { ...elsewhere, context: "second" },
    db: { ...elsewhere, workload: "statefulset/db" },
  });
  await lastNewsIs(world, /is in force\. Added: cart, ledger(,| and) db\./);
  for (const app of ["cart", "ledger"])
    await world.type(`canary member2 --tag v3 --app ${app}`, DEPLOYER, OTHER_CHANNEL);
  await expect.poll(() => other.pods("member2").filter(({ image }) => image.endsWith(":v3")).length).toBe(2);
  expect(await world.ask("rolling all --tag v2 --app db", DEPLOYER, OTHER_CHANNEL)).toMatch(/StatefulSet/);
  expect([world.fleetPods(), started(witness), await entries()]).toEqual([CANARY, [0, 0, 0], before]);

  await world.type("abort");
  await world.ends("aborted");
  expect(world.fleetPods()).toEqual(STABLE);
});
