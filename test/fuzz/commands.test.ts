import fc from "fast-check";
import { expect, it } from "vitest";
import { resolveSelection } from "../../src/commands/parse/clusters.js";
import { COMMAND_LIMITS, parseCommand } from "../../src/commands/parse/command.js";
import { OPTIONS } from "../../src/commands/parse/options.js";
import { asRecorded } from "../../src/commands/parse/text.js";
import { commandsOf } from "../../src/commands/steps.js";
import { Refusal } from "../../src/common/refusal.js";
import { ConfigError, loadApps } from "../../src/config/load.js";
import { fileWith } from "../config/files.js";
import { fuzz, TIMEOUT } from "./support.js";

const oneOf = (words: string) => fc.constantFrom(...words.split(" "));
const moving = oneOf("canary bluegreen rolling wave promote finalize");
const verb = fc.oneof(moving, moving, oneOf("start abort skip rollback freeze history logs help plan constructor"));
const clusters = oneOf("member1 member1,member2 all any any:2 any:0 any:99999999999999999999 eu region=eu tier!=dev");
const value = fc.oneof(
  oneOf("0 1 25 50% 100 101% 25,50,100 -1 1.5 1e309 99999999999999999999 5m 1h30m 1e99d 99999999999w 02:00 v2 A=b x=1"),
  oneOf("__proto__ constructor toString NaN Infinity constructor=1 __proto__=x 1constructor"),
);
const sign = oneOf(
  "\" ' ` \\ $ = == != , / % - -- — < > | & &amp; ( ) [ ] { } * ? # : @ \n \t \0 \u00A0 \uD800 \uE000 “ İ",
);
const noise = fc.oneof(
  fc.array(fc.oneof(sign, value), { maxLength: 5 }).map((parts) => parts.join("")),
  fc.string({ unit: "binary" }),
  // What makes a regular expression go back and forth.
  fc
    .tuple(fc.array(fc.oneof(sign, oneOf("a 1 ."), fc.constant(" ")), { minLength: 1, maxLength: 3 }), fc.nat(1900))
    .map(([parts, length]) => "".padEnd(length, parts.join(""))),
);
const option = fc
  .tuple(
    fc.constantFrom(...OPTIONS, "cluster", "dry-run", "__proto__"),
    fc.constantFrom(" ", "="),
    fc.oneof(value, value, noise),
  )
  .map((parts) => `--${parts.join("")}`);
const line = fc
  .tuple(
    verb,
    fc.oneof(clusters, clusters, fc.constant(""), noise),
    fc.array(fc.oneof(option, option, value, noise), { maxLength: 3 }),
  )
  .map((parts) => parts.flat().join(" "));

const PLACED = ["member1", "member2"].map((name) => ({ name, labels: { region: "eu" } }));
const loadApp = () =>
  loadApps(fileWith("apps: { web: { namespace: shop, channel: C012, deployers: [U012] } }")).get("web")!;

it(
  "reads any line as a command with sound values, or refuses it in words",
  () => {
    const app = loadApp();
    const read = (input: string) => {
      const command = parseCommand(input);
      if (command.clusters.length > 0) resolveSelection(command.clusters, app, PLACED, []);
      return command;
    };
    const met = fuzz(fc.oneof({ arbitrary: line, weight: 9 }, { arbitrary: noise, weight: 1 }), read, {
      result(command, input) {
        asRecorded(input);
        const values = [...command.percentages, ...Object.values(command.options)];
        // It is stored as JSON, and durations are added to dates.
        for (const number of values.filter((each) => typeof each === "number"))
          expect(new Date(Date.now() + number).getTime()).toBeGreaterThan(0);
        expect(JSON.parse(JSON.stringify(command))).toEqual(command);
      },
      refusal(error, input) {
        if (!(error instanceof Refusal)) throw error;
        expect(error.message).toMatch(/\w+ \w+/);
        expect(error.message).not.toMatch(/\bundefined\b|\[object |native code/);
        const recorded = asRecorded(input.slice(0, COMMAND_LIMITS.length));
        error.correct?.(recorded);
      },
    });
    expect(met).toEqual(["refusal", "result"]);
  },
  TIMEOUT,
);

it(
  "reads any steps as commands that move clusters, or names the step that is wrong",
  () => {
    const app = loadApp();
    const sound = fc.tuple(moving, clusters).map((parts) => parts.join(" "));
    const paths = fc.array(fc.oneof(sound, sound, line, noise), { minLength: 1, maxLength: 4 });
    const met = fuzz(paths, (steps) => commandsOf({ ...app, steps })!, {
      result(commands, steps) {
        expect(commands).toHaveLength(steps.length);
        for (const { verb, preview, options } of commands) {
          expect(verb).toMatch(/^(canary|bluegreen|rolling|wave|promote|finalize)$/);
          expect([preview, options.tag, options.image, options.env, options.emergency].filter(Boolean)).toEqual([]);
        }
      },
      refusal(error) {
        if (!(error instanceof ConfigError)) throw error;
        expect(error.message).toMatch(/steps\[\d\]: \S/);
      },
    });
    expect(met).toEqual(["refusal", "result"]);
  },
  TIMEOUT,
);
