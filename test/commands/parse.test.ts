import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { edited, requireAllowedImages } from "../../src/release/edit.js";
import { parseCommand } from "../../src/commands/parse/command.js";
import { Refusal } from "../../src/common/refusal.js";
import { asRecorded } from "../../src/commands/parse/text.js";
import { appFields } from "../../src/config/schema.js";

const DIGEST = `sha256:${"ab".repeat(32)}`;

describe("a command", () => {
  it("is read into verb, clusters, steps and options", () => {
    expect(parseCommand("plan wave a, b 10%,50 100 --tag 1.10 --wait 90 --deadline=1h30m --surge 100%")).toEqual({
      verb: "wave",
      preview: true,
      clusters: ["a", "b"],
      percentages: [10, 50, 100],
      options: { tag: "1.10", wait: 90_000, deadline: 5_400_000, surge: "100%" },
    });
    expect(parseCommand("wave region = eu").clusters).toEqual(["region=eu"]);
    expect(parseCommand("wave all").percentages).toEqual([25, 50, 100]);
    for (const text of ["", "help me", "canary --help", "plan --help"]) expect(parseCommand(text).verb).toBe("help");
  });

  it.each([
    'CANARY member1 --Image ghcr.io/a/b:1 --env A="b c"',
    '  canary\u00A0 member1\t--image  ghcr.io/a/b:1\n--env A="b c" ',
    'canary member1 —image ghcr.io/a/b:1 –env A="b c"',
    "canary member1 --image ghcr.io/a/b:1 --env A=“b c”",
    "canary member1 --image ghcr.io/a/b:1 --env ‘A=b c’",
    '`/rollout canary member1 --image ghcr.io/a/b:1 --env A="b c"`',
    'canary `member1` --image <http://ghcr.io/a/b:1|ghcr.io/a/b:1> --env A="b c"',
    'canary member1\u200B \u2011\u2011image ghcr.io/a/b:1 -- --env A="b c"',
  ])("means the same as clean text: %j", (text) => {
    expect(parseCommand(text)).toMatchObject({
      verb: "canary",
      clusters: ["member1"],
      options: { image: "ghcr.io/a/b:1", env: ["A=b c"] },
    });
  });

  it.each([
    ["URL=<https://a.example/?x=1&amp;y=2>", "URL=https://a.example/?x=1&y=2"],
    ["TAG=&lt;b&gt;", "TAG=<b>"],
    [String.raw`PATTERN=^\d+$`, String.raw`PATTERN=^\d+$`],
    ['PRICE=$"5"', "PRICE=$5"],
    ['FLAGS={"a":["b"]}', 'FLAGS={"a":["b"]}'],
    [`FLAGS='{"a": 1}'`, 'FLAGS={"a": 1}'],
    ["COLOUR=#fff", "COLOUR=#fff"],
    ["EMPTY=", "EMPTY="],
  ])("keeps the value of --env %s", (typed, value) => {
    expect(parseCommand(`canary a --env ${typed}`).options.env).toEqual([value]);
  });

  it("lets an unquoted reason run on, and ends a quoted one at its quote", () => {
    const reason = (text: string) => parseCommand(`abort --reason ${text}`).options.reason;
    expect(reason("it’s the users' fault --app web")).toBe("it's the users' fault");
    expect(reason("sales -20% - see -abc")).toBe("sales -20% - see -abc");
    expect(parseCommand('abort --reason "bad pods" member1')).toMatchObject({
      clusters: ["member1"],
      options: { reason: "bad pods" },
    });
  });

  it.each([
    ["canray member1", "Did you mean `canary`?"],
    ["undo", "`abort` for an open rollout, or `rollback`"],
    ["plan wvae all", "Did you mean `wave`?"],
    ["constructor", "There is no command"],
    ["canary a --tga v2", "Did you mean `--tag`?"],
    ["finalize --wiat 0", "Did you mean `--wait`?"],
    ["wave a --wiat 0", "Did you mean `--wait`?"],
    ["canary a -tag v2", "Did you mean `--tag`?"],
    ["canary", "Name the clusters"],
    ["finalize web", "use `--app`"],
    ["canary a --tag", "`--tag` needs a value"],
    ["canary a --tag --wait 1", "`--tag` needs a value"],
    ["canary a --tag 1 --tag 2", "given twice"],
    ["canary a --env A=1 --env A=2", "given twice"],
    ["canary a --env A", "expected NAME=VALUE"],
    ['canary a --env A="b', "never closed"],
    ["canary a --wait soon", "expected a duration"],
    ["canary a --wait -5", "expected a duration"],
    [`canary a --wait ${"9".repeat(400)}`, "`--wait`"],
    ["canary a --replicas 0", "at least 1"],
    ["canary a --surge 0 --unavailable 0%", "cannot both be 0"],
    ["promote --emergency", "needs a `--reason`"],
    ['freeze --reason " "', "expected a value"],
    ["wave a 50,25", "rising whole percentages"],
    ["wave a 0,101", "rising whole percentages"],
    [`wave a ${Array.from({ length: 21 }, (_, step) => step + 1).join()}`, "at most 20 steps"],
    ["a".repeat(2001), "the limit is 2000"],
  ])("is refused with what to do: %.40s", (text, advice) => {
    expect(() => parseCommand(text)).toThrow(advice);
  });

  function parsesOrRefuses(text: string) {
    try {
      parseCommand(text);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
    return typeof asRecorded(text) === "string";
  }

  it("is parsed or refused, whatever it holds", () => {
    const known = "plan canary wave freeze all 25,50 --env --tag --reason --wait --all --__proto__ -- - = \" ' < > |";
    const word = fc.oneof(fc.constantFrom(...known.split(" "), " ", " "), fc.string({ unit: "binary", maxLength: 4 }));
    const texts = fc.tuple(fc.array(word, { maxLength: 12 }), fc.constantFrom(" ", ""));
    expect(
      fc.check(
        fc.property(texts, ([words, gap]) => parsesOrRefuses(words.join(gap))),
        { seed: 1, numRuns: 3000 },
      ).counterexample,
    ).toBeNull();
  });

  it("means the same however it is decorated", () => {
    const option = fc.constantFrom(
      ["--tag", "v2"],
      ["--env", "A=b c"],
      ["--wait", "30s"],
      ["--image", "a.io:5000/b:1"],
    );
    const choices = fc.infiniteStream(fc.nat());
    const verb = fc.constantFrom("canary", "rolling", "wave");
    const property = fc.property(verb, fc.uniqueArray(option), choices, (typed, options, stream) => {
      const any = (...forms: string[]) => forms[stream.next().value % forms.length];
      const value = (text: string) =>
        any(`"${text}"`, `“${text}”`, `‘${text}’`, `\`"${text}"\``, `"<http://x|${text}>"`);
      const decorated = [
        any(typed, typed.toUpperCase(), `\`${typed}\``, `/rollout ${typed}`),
        any("a,b", "a, b", "a b", "`a`,`b`"),
        ...options.flatMap(([name, text]) => [any(name, name.toUpperCase(), name.replace("--", "—")), value(text)]),
      ].map((part) => `${part}${any(" ", "  ", "\u00A0", "\n", "\u2003")}`);
      const clean = [typed, "a,b", ...options.map(([name, text]) => `${name} "${text}"`)];
      expect(parseCommand(decorated.join(""))).toEqual(parseCommand(clean.join(" ")));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  // Backtracking would run into the test's time limit.
  it("is read promptly when it repeats one piece up to the limit", () => {
    const pieces = [
      "<",
      "<a|",
      '"',
      "'",
      "a'",
      "={",
      "1",
      "1s",
      "1m ",
      "1.",
      "a=",
      "key",
      "://a:",
      "a.",
      "-",
      " --a",
      "\\",
    ];
    for (const lead of ["", "canary a --wait ", "canary a --env TOKEN=", "freeze --reason ", "wave "])
      for (const piece of pieces) expect(parsesOrRefuses(`${lead.padEnd(1999, piece)}!`)).toBe(true);
  }, 10_000);
});

describe("a release from options", () => {
  const pod = (...images: string[]) => ({
    spec: { containers: images.map((image, index) => ({ name: `c${index}`, image })) },
  });
  const imagesAfter = (options: string, ...images: string[]) =>
    edited({ name: "web" }, pod(...images), parseCommand(`canary a ${options}`).options).spec.containers.map(
      ({ image }) => image,
    );

  it.each([
    ["--tag v2", "localhost:5000/web", "localhost:5000/web:v2"],
    ["--tag v2", `a.example:5000/web:v1@${DIGEST}`, "a.example:5000/web:v2"],
    [`--tag ${DIGEST}`, "nginx:1", `nginx@${DIGEST}`],
    [`--image a.example:5000/web:v2@${DIGEST}`, "nginx:1", `a.example:5000/web:v2@${DIGEST}`],
    ["--image <http://a.example/web:v2>", "nginx:1", "a.example/web:v2"],
    ["--image a.example/web --tag v2", "nginx:1", "a.example/web:v2"],
  ])("takes %.40s", (options, before, after) => {
    expect(imagesAfter(options, before)).toEqual([after]);
  });

  it("finds the container, or asks for it", () => {
    expect(imagesAfter("--image envoy:2", "web:1", "envoy:1")).toEqual(["web:1", "envoy:2"]);
    expect(imagesAfter("--tag 2 --container c0", "web:1", "envoy:1")).toEqual(["web:2", "envoy:1"]);
    expect(() => imagesAfter("--tag 2", "web:1", "envoy:1")).toThrow("Name one with `--container`");
    expect(() => imagesAfter("--tag 2 --container c00", "web:1")).toThrow("Did you mean `c0`?");
  });

  it.each([
    ["--image a.example:5000/web", "no tag or digest"],
    ["--image web:1 --tag 2", "leave out `--tag`"],
    ["--tag a.example/web:v2", "use `--image`"],
    ["--tag web:v2", "use `--image`"],
    ["--tag feature/x", "is not a tag"],
    ["--tag sha256:abc", "is not a tag"],
  ])("refuses %s", (options, advice) => {
    expect(() => imagesAfter(options, "web:1")).toThrow(advice);
  });

  it("keeps to the allowed repositories, however they are spelled", () => {
    const images = appFields.shape.images.parse(["nginx", "a.example:5000/shop/*"]);
    const check = (image: string) => () => requireAllowedImages({ name: "web", images }, ["web:1"], [image]);
    for (const image of ["docker.io/library/nginx:2", "a.example:5000/shop/x/y:1"]) expect(check(image)).not.toThrow();
    for (const image of ["nginx-x:2", "a.example:5000/shopping/x:1", "a.example/shop/x:1", "web:2"])
      expect(check(image)).toThrow("may not run images from");
  });

  it("keeps a check on hostile image names prompt", () => {
    for (const piece of ["a", "a-", "a.", "a_", "a/", "a:"])
      for (const end of ["!", "A/B:1", ".-/a:1"])
        expect(() => imagesAfter(`--image ${"".padEnd(1900, piece)}${end}`, "web:1")).toThrow(Refusal);
  }, 10_000);
});
