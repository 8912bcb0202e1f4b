// What a team's pipeline runs against Karmada: the real `kubectl` and `helm` from the path.
import { execFile, spawn } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { promisify } from "node:util";
import { dump } from "js-yaml";
import { expect, onTestFinished } from "vitest";
import { APP } from "../support/fleet-objects.js";
import { end } from "../support/programs.js";
import type { World } from "../support/world.js";

type Site = Pick<World, "fleet" | "ns" | "dir" | "write">;

export const yamlOf = (objects: object[]) =>
  objects.map((object) => dump(JSON.parse(JSON.stringify(object)))).join("---\n");

const optionsOf = ({ fleet, dir }: Site) => ({
  cwd: dir,
  env: { ...process.env, KUBECONFIG: fleet.kubeconfig, KUBECTL_APPLYSET: "true" },
});

export function run(site: Site, program: string, ...args: string[]) {
  return promisify(execFile)(program, [...args, "--namespace", site.ns.name], optionsOf(site));
}

export async function helmUpgrade(site: Site, objects: object[], ...flags: string[]) {
  await mkdir(`${site.dir}/chart/templates`, { recursive: true });
  await site.write("chart/Chart.yaml", "{ apiVersion: v2, name: shop, version: 1.0.0 }");
  await site.write("chart/templates/app.yaml", yamlOf(objects));
  return run(site, "helm", "upgrade", "--install", "shop", "chart", ...flags);
}

export async function kubectlApply(site: Site, objects: object[], ...flags: string[]) {
  await site.write("applied.yaml", yamlOf(objects));
  return run(site, "kubectl", "apply", "--server-side", "-f", "applied.yaml", ...flags);
}

/** Starts `kubectl rollout status`. It watches, so it ends on a success however brief. */
export function rolloutStatus(site: Site) {
  const args = ["rollout", "status", `deployment/${APP}`, "--namespace", site.ns.name];
  const child = spawn("kubectl", args, optionsOf(site));
  onTestFinished(() => end(child));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk: Buffer) => (output += chunk.toString()));
  return {
    async waits() {
      await expect.poll(() => output).not.toBe("");
      expect(output).toMatch(/^(Waiting for .*\n)+$/);
      expect(child.exitCode, output).toBeNull();
    },
    async succeeds() {
      await expect
        .poll(() => [child.exitCode, output])
        .toEqual([0, expect.stringContaining("successfully rolled out")]);
    },
  };
}
