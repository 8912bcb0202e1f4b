import { expect, it } from "vitest";
import { ofApp } from "../../src/cli/offline.js";

const of = (app: string, namespace: string, name = app) => ({ app, workload: { kind: "Deployment", namespace, name } });
const ALL = [of("shop", "blue"), of("shop", "blue", "worker"), of("shop", "green"), of("mail", "blue")];

it("takes no app of the same name in another namespace along", () => {
  expect(() => ofApp(ALL, { app: "shop" }, "guard")).toThrow(/shop in blue, green\. Name one with --namespace/);
  expect(ofApp(ALL, { app: "shop", namespace: "blue" }, "guard")).toEqual(ALL.slice(0, 2));
  expect(ofApp(ALL, { app: "mail" }, "guard")).toEqual(ALL.slice(3));
});

it("says where it has looked for an app that it does not find", () => {
  expect(() => ofApp(ALL, { app: "mail", namespace: "green" }, "guard")).toThrow("no guard of mail in green");
});
