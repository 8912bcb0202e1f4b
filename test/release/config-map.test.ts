import { describe, expect, it } from "vitest";
import { configMapChanges } from "../../src/kube/config-map.js";

const changes = (from: Record<string, string>, to: Record<string, string>) =>
  configMapChanges({ settings: { data: from, hash: "a" } }, { settings: { data: to, hash: "b" } });

describe("the difference of a ConfigMap", () => {
  it("lists each key that changes, and of a file only the lines that do", () => {
    expect(changes({ same: "1", gone: "2", file: "a\nb\nc\n" }, { same: "1", file: "a\nB\nc\n", added: "3" })).toEqual([
      { field: "ConfigMap settings: gone", from: "2", to: undefined },
      { field: "ConfigMap settings: file", from: "b", to: "B" },
      { field: "ConfigMap settings: added", from: undefined, to: "3" },
    ]);
  });

  it("still tells of a change that only reorders lines", () => {
    expect(changes({ file: "a\nb" }, { file: "b\na" })).toEqual([
      { field: "ConfigMap settings: file", from: "2 lines", to: "2 lines" },
    ]);
  });

  it.each([
    ["DB_PASSWORD", "hunter2"],
    ["app.ini", "password = hunter2 and more"],
    ["app.env", "export API_TOKEN=hunter2"],
    ["app.yaml", "db:\n  password: hunter2 # rotated"],
    ["app.yaml", "db:\n  password: |\n\n    hunter2\n  host: db"],
    ["app.yaml", "tokens:\n- hunter2"],
    ["app.yaml", "env:\n  - name: DB_PASSWORD\n    value: hunter2"],
    ["app.yaml", "db: { user: shop, password: hunter2, host: db }"],
    ["app.json", '{ "user": "shop", "password": "hunter2" }'],
    ["app.xml", "<password>hunter2</password>"],
    ["redis.conf", "masterauth_password hunter2"],
    ["url", "postgres://shop:hunter2@db/shop"],
    ["tls.pem", "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----"],
  ])("lists a change of the secret in %s, and hides it: %j", (key, text) => {
    const listed = changes({ [key]: text }, { [key]: text.replace("hunter2", "hunter3") });
    expect(listed).toEqual([
      { field: expect.any(String), from: expect.stringContaining("[hidden]"), to: expect.stringContaining("[hidden]") },
    ]);
    expect(JSON.stringify(listed)).not.toContain("hunter");
  });
});
