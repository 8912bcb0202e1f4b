import { expect, it } from "vitest";
import { cli } from "../install/support.js";
import { openWorld } from "../support/world.js";

it("has `doctor` warn of a group whose approval no cluster would ever need", async () => {
  const groups = [
    { name: "first", clusters: ["member1"], approval: true },
    { name: "europe", selector: "region=EU", approval: true },
  ];
  const { env } = await openWorld({ noBot: true, config: { groups } });
  const { output } = await cli(["doctor"], { env }).done;
  expect(output.match(/group \w+ has none of its clusters/g)).toEqual(["group europe has none of its clusters"]);
});
