// The released bot runs into each situation, stops, and is replaced. SAVE_FIXTURES=1 saves what it left.
import { describe, expect, it } from "vitest";
import { end } from "../support/programs.js";
import { killIn, openRecord, startReleased } from "./released.js";
import { fleetRests, slackRests } from "./rest.js";
import { save } from "./save.js";
import { SITUATIONS } from "./situations.js";
import { expectUpgrade } from "./upgrade.js";

describe("after an upgrade", () => {
  for (const situation of SITUATIONS) {
    const { name, behaviour, killedIn, record, pods } = situation;
    const skip = killedIn !== undefined && process.env.REAL_KARMADA === "true";

    it(`${name}: ${behaviour}${skip ? " (skipped: needs the Karmada stand-in)" : ""}`, { skip }, async () => {
      const world = await situation.open();
      const released = await startReleased(world);
      const killed = killedIn && killIn(world, released, killedIn);
      await situation.reach(world, released.port);
      if (killed) await killed;
      else {
        await fleetRests(world, pods);
        await slackRests(world);
        await end(released.child, "SIGTERM");
      }
      await fleetRests(world, pods);
      const stored = JSON.parse((await openRecord(world)) ?? "null");
      expect({ stored }).toMatchObject({ stored: record && { format: 1, ...record } });
      if (process.env.SAVE_FIXTURES && world.fleet.sandbox) await save(world, name);

      await expectUpgrade(world, situation);
    });
  }
});
