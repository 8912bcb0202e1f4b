// However the app is placed, and while that changes.
import { describe, expect, it } from "vitest";
import { APP } from "../support/fleet-objects.js";
import { probeApp, sixEach } from "../support/probe-app.js";
import { expectWithinLimits, started } from "../support/witness.js";
import { MEMBERS, openWorld } from "../support/world.js";

describe("placement", () => {
  it("lets Karmada's scheduler pick the canary's clusters, and names them", async () => {
    const world = await openWorld();
    const witness = world.ns.witness();

    await world.type("canary any:2 --tag v2");
    await world.offered(/Promote member/);
    const picked = MEMBERS.filter((member) => world.pods(member).v2);
    expect(picked).toHaveLength(2);
    expect(started(witness).sort((a, b) => a - b)).toEqual([0, 1, 1]);
    for (const member of picked) await world.shows(new RegExp(`${member}.* canary`));
    await expect.poll(world.thread).toContain(`scheduler picked ${picked.join(", ")}`);
  });

  it("follows a ClusterPropagationPolicy with an empty placement", async () => {
    const name = `cluster-wide-${Date.now().toString(36)}`;
    const [deployment] = probeApp({ replicas: 1, name });
    const policy = {
      apiVersion: "policy.karmada.io/v1alpha1",
      kind: "ClusterPropagationPolicy",
      metadata: { name },
      spec: { resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment", name }], placement: {} },
    };
    const world = await openWorld({ objects: [policy, deployment], config: { workload: `deployment/${name}` } });

    await world.type("canary member2 --tag v2");
    expect(await world.shows(/healthy at canary/)).toContain("A canary there gets no traffic");
    expect(world.fleetPods()).toEqual([{ v1: 1 }, { v1: 1, v2: 1 }, { v1: 1 }]);
    await world.type("finalize --wait 0");
    await world.ends("finalized");
    await expect.poll(world.fleetPods).toEqual(MEMBERS.map(() => ({ v2: 1 })));
  });

  it("keeps to the clusters that spread constraints chose", async () => {
    const objects = probeApp({ replicas: 1, scheduling: "Duplicated" });
    objects[2].spec.placement.spreadConstraints = [{ spreadByField: "cluster", minGroups: 2, maxGroups: 2 }];
    const world = await openWorld({ objects });
    const running = MEMBERS.filter((member) => world.pods(member).v1);
    const idle = MEMBERS.find((member) => !running.includes(member))!;

    expect(await world.ask(`canary ${idle} --tag v2`)).toContain(
      `does not run the app. ${APP} runs in ${running.join(", ")}.`,
    );
    await world.type("canary all --tag v2");
    await world.offered(/Promote/);
    expect(MEMBERS.filter((member) => world.pods(member).v2)).toEqual(running);
  });
});

describe("a wave", () => {
  it("takes its percentage of each cluster's own share under Divided", async () => {
    const objects = probeApp({ replicas: 7 });
    objects[2].spec.placement.replicaScheduling.weightPreference.staticWeightList.forEach(
      (entry: any, index: number) => (entry.weight = [4, 2, 1][index]),
    );
    const world = await openWorld({ objects });
    const witness = world.ns.witness();

    await world.type("wave all 25,50,100 --tag v2");
    await world.offered(/to 50%/);
    expect(world.fleetPods()).toEqual([{ v1: 3, v2: 1 }, { v1: 1, v2: 1 }, { v2: 1 }]);
    await world.click(/Abort/);
    await world.ends("aborted");
    await expect.poll(world.fleetPods).toEqual([{ v1: 4 }, { v1: 2 }, { v1: 1 }]);
    expect(
      MEMBERS.map((member) => witness.report()[member]).map((seen) => [seen!.fewestReady, seen!.mostPods]),
    ).toEqual([
      [4, 5],
      [2, 3],
      [1, 2],
    ]);
  });

  it("takes its percentage of all pods with --across-fleet", async () => {
    const world = await openWorld({ objects: probeApp({ replicas: 3 }) });

    await world.type("wave all 30,60,100 --across-fleet --tag v2");
    await world.offered(/to 60%/);
    expect(world.fleetPods()).toEqual([{ v2: 1 }, { v1: 1 }, { v1: 1 }]);
    await world.click(/to 60%/);
    await world.offered(/to 100%/);
    expect(world.fleetPods()).toEqual([{ v2: 1 }, { v2: 1 }, { v1: 1 }]);
  });

  it("works without any surge", async () => {
    const world = await openWorld({ objects: sixEach({ replicas: 3, maxSurge: 0, maxUnavailable: 1 }) });
    const witness = world.ns.witness();

    await world.type("wave all 30,100 --wait 0 --tag v2");
    await world.click(/Finalize/);
    await world.ends("finalized");
    await world.ns.settled();
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v2: 3 })));
    expectWithinLimits(witness, 2, 3);
  });

  it("converges on a smaller size, old pods first", async () => {
    const world = await openWorld({
      objects: sixEach({ replicas: 12, maxSurge: 3, maxUnavailable: 1, clusters: ["member1"] }),
    });
    await world.type("wave member1 50,100 --tag v2");
    await world.offered(/to 100%/);
    expect(world.pods("member1")).toEqual({ v1: 6, v2: 6 });
    const witness = world.ns.witness();

    await world.ns.patch("Deployment", APP, { spec: { replicas: 6 } });
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 3, v2: 3 });
    const seen = witness.report().member1!;
    expect(seen.removed.map(({ image }) => image.slice(-2))).toEqual(["v1", "v1", "v1", "v2", "v2", "v2"]);
    expect([seen.fewestReady, seen.started]).toEqual([6, []]);
  });

  it("gives a cluster that joins the stable version until its turn, and lets go of one that leaves", async () => {
    const world = await openWorld({ objects: sixEach({ replicas: 2, clusters: ["member1", "member2"] }) });
    await world.type("wave all 50,100 --tag v2");
    await world.offered(/to 100%/);

    await world.ns.patch("PropagationPolicy", APP, {
      spec: { placement: { clusterAffinity: { clusterNames: ["member2", "member3"] } } },
    });
    await expect.poll(world.fleetPods).toEqual([{}, { v1: 1, v2: 1 }, { v1: 2 }]);
    await world.offered(/Shift member2 to 100%/);
    await world.type("finalize --wait 0");
    await world.ends("finalized");
    await expect.poll(world.fleetPods).toEqual([{}, { v2: 2 }, { v2: 2 }]);
  });
});

describe("a member's own autoscaler", () => {
  it("neither fails a rolling update nor loses its count", async () => {
    const objects = probeApp();
    objects[0].metadata.labels["resourcetemplate.karmada.io/retain-replicas"] = "true";
    const world = await openWorld({ objects });
    const scale = (replicas: number) =>
      world.fleet.memberRequest("member1", "PATCH", `/apis/apps/v1/namespaces/${world.ns.name}/deployments/${APP}`, {
        spec: { replicas },
      });
    await scale(3);
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 3 });

    await expect.poll(() => world.ask("plan wave member1 25 --tag v2")).toContain("member1 (1 new, 3 old)");
    await world.type("canary member1 --tag v2");
    await world.click(/Promote member1/);
    await world.offered(/Promote member2/);
    await scale(5);
    await expect.poll(() => world.pods("member1")).toEqual({ v2: 5 });
    await world.type("finalize --wait 0");
    await world.ends("finalized");
    expect(world.fleetPods()).toEqual([{ v2: 5 }, { v2: 2 }, { v2: 2 }]);
    expect((await world.audit()).filter(({ text }) => /soak starts again|failed/.test(text))).toEqual([]);
  });
});
