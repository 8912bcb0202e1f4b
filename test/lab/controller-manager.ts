// Karmada's controller manager as a local process, whose pid is in $MEMBER_PIDS.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import type { TestFleet } from "../support/fleet.js";
import { pathOf } from "../support/fleet-api.js";

const NAME = "karmada-controller-manager";
const fileOf = (name: string) => join(process.env.MEMBER_PIDS ?? "", name);
const pidOf = (name: string) => Number.parseInt(readFileSync(fileOf(`${name}.pid`), "utf8"));

/** It has to outlive the test, and whatever started the plane does not know it. So it ends with the API server. */
const KEEPER = `
  "$@" >>${NAME}.log 2>&1 &
  echo $! >${NAME}.pid
  echo started
  while kill -0 $!; do kill -0 "$API_SERVER" || kill -9 $!; sleep 1; done`;

export const CAN_KILL_MANAGER = [NAME, "karmada-apiserver"].every(
  (name) => process.env.MEMBER_PIDS && existsSync(fileOf(`${name}.pid`)),
);

/** Returns the way to start the same program again, with the same arguments, which resolves once it works. */
export function killManager(fleet: TestFleet) {
  const pid = pidOf(NAME);
  const [, ...args] = readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").slice(0, -1);
  const program = readlinkSync(`/proc/${pid}/exe`);
  expect(basename(program), `the program of process ${pid}`).toBe(NAME);
  process.kill(pid, "SIGKILL");
  return async () => {
    const keeper = spawn("sh", ["-c", KEEPER, "sh", program, ...args], {
      cwd: process.env.MEMBER_PIDS,
      env: { PATH: process.env.PATH, API_SERVER: String(pidOf("karmada-apiserver")) },
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });
    await once(keeper.stdout, "data");
    keeper.stdout.destroy();
    keeper.unref();
    const { name } = await fleet.namespace();
    const arrival = async () =>
      (await fleet.memberRequest("member1", "GET", pathOf("Namespace", undefined, name))).status;
    await expect.poll(arrival, { interval: 250, message: "a new namespace in member1" }).toBe(200);
  };
}
