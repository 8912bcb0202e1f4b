import { describe, expect, it } from "vitest";
import { asRecorded } from "../../src/commands/parse/text.js";
import { changesBetween } from "../../src/kube/pod-template.js";
import { redactObject, redactText } from "../../src/common/redact.js";

describe("redaction", () => {
  it.each([
    ["connecting with DB_PASSWORD=hunter2 to db", "connecting with DB_PASSWORD=[hidden] to db"],
    ["`PGPASSWORD=hunter2` was refused", "`PGPASSWORD=[hidden]` was refused"],
    ['apiKey="hunter2 and more" ok', "apiKey=[hidden] ok"],
    ['["--token=hunter2 x","--port=80"]', '["--token=[hidden]","--port=80"]'],
    ['{"client_secret":"hunter2","user":"a"}', '{"client_secret":[hidden],"user":"a"}'],
    ["user: a\npassword: hunter2", "user: a\npassword: [hidden]"],
    ["postgres://app:hun@ter2@db/shop", "postgres://app:[hidden]@db/shop"],
    ["https://a.example/?page=1&access_token=hunter2", "https://a.example/?page=1&access_token=[hidden]"],
    ["sent Bearer abc123def456 and xoxb-1-abc", "sent Bearer [hidden] and [hidden]"],
  ])("hides the secret in %j", (text, shown) => {
    expect(redactText(text)).toBe(shown);
    expect(redactText(shown)).toBe(shown);
  });

  it.each([
    "MAX_TOKENS=4096 TOKENIZER=bpe TOKEN_TTL=60 SECRET_NAME=db CACHE_KEY=v2 MONKEY=1 AUTHOR=me BYPASS=1",
    "use a selector such as key=value",
    'secret "db" not found',
    "Bearer authentication failed",
    "http://a.example:8080/@me registry.example:5000/web@sha256:abc",
  ])("leaves %j alone", (text) => {
    expect(redactText(text)).toBe(text);
  });

  it("judges a variable by its own name, not its container's", () => {
    const template = (value: string) => ({
      spec: {
        containers: [
          { name: "token-service", image: "a", env: [{ name: "LOG_LEVEL", value: `level ${value}` }] },
          { name: "web", image: "a", env: [{ name: "STRIPE_KEY", value: `key ${value}` }] },
        ],
      },
    });
    expect(changesBetween(template("1"), template("2")).map(({ to }) => to)).toEqual(["level 2", "[hidden]"]);
  });

  it("lists a change of a secret argument alone, without its value", () => {
    const template = (secret: string) => ({
      spec: { containers: [{ name: "a", image: "a", args: ["--token", secret] }] },
    });
    const hidden = '["--token","[hidden]"]';
    expect(changesBetween(template("one"), template("two"))).toEqual([{ field: "args", from: hidden, to: hidden }]);
  });

  it("hides variables and arguments in an object", () => {
    const container = (secret: string) => ({
      args: ["--password", secret, "--port", "80", `--token=${secret}`],
      env: [
        { name: "API_KEY", value: secret },
        { name: "MODE", value: "fast" },
        { name: "B", valueFrom: { secretKeyRef: { name: "db", key: "password" } } },
      ],
      volumes: [{ secret: { secretName: "tls" } }],
    });
    expect(redactObject(container("hunter2 x"))).toEqual(container("[hidden]"));
  });

  it.each([
    "DB_PASSWORD=hunter2",
    "DB_PASSWORD=correct horse battery",
    'DB_PASSWORD="hunter2 --and more"',
    "“DB_PASSWORD=hunter2 x”",
    "DB_PASSWORD hunter2",
    "DB_PASSWORD = hunter2",
  ])("records --env %s without its value", (typed) => {
    expect(asRecorded(`canary a —env ${typed} --tag v2`)).toBe("canary a --env DB_PASSWORD=[hidden] --tag v2");
  });
});
