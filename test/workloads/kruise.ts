// Kruise's CRDs for a real fleet. They are not ours, so they come from the folder that KRUISE_CRDS names.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { readYaml } from "../../src/common/yaml.js";
import { bodyOf, pathOf } from "../support/fleet-api.js";
import { openFleet, type TestFleet } from "../support/fleet.js";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/** Karmada would propagate a newer version than it interprets, if its control plane served one. */
function asInterpreted(crd: any) {
  const interpreted = crd.spec.names.kind === "StatefulSet" ? "v1beta1" : "v1alpha1";
  const version = crd.spec.versions.find(({ name }: any) => name === interpreted);
  return { ...crd, spec: { ...crd.spec, versions: [{ ...version, storage: true }] } };
}

async function install(fleet: TestFleet, folder: string) {
  const crds: any[] = readdirSync(folder).flatMap((file) => readYaml(join(folder, file)));
  for (const crd of crds) {
    const inMembers = fleet.members.map((member) => fleet.memberRequest(member, "POST", CRDS, crd));
    for (const answer of await Promise.all([fleet.request("POST", CRDS, asInterpreted(crd)), ...inMembers]))
      if (answer.status !== 409) bodyOf(answer);
  }
  // The scheduler places a kind only in clusters that Karmada knows to serve it.
  const allServed = async () => {
    for (const { status } of bodyOf(await fleet.request("GET", pathOf("Cluster"))).items) {
      const served = status.apiEnablements
        .filter(({ groupVersion }: any) => groupVersion.includes("kruise"))
        .flatMap(({ resources }: any) => resources.map(({ name }: any) => name));
      if (!crds.every(({ spec }) => served.includes(spec.names.plural))) throw new Error("a CRD is not served yet");
    }
  };
  await vi.waitFor(allServed, { timeout: 90_000, interval: 500 });
}

/** Whether the fleet serves Kruise's kinds. CRDs that this installs stay. */
export async function provideKruise() {
  const fleet = await openFleet();
  try {
    if (!fleet.sandbox && process.env.KRUISE_CRDS) await install(fleet, process.env.KRUISE_CRDS);
    return (await fleet.request("GET", pathOf("CloneSet"))).status === 200;
  } finally {
    await fleet.close();
  }
}
