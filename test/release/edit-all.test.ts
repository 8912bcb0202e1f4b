import { describe, expect, it } from "vitest";
import { containersOf } from "../../src/planner/model/pod-template.js";
import type { Edits } from "../../src/release/edit.js";
import { editedAll } from "../../src/release/edit-all.js";

const container = (image: string, env: string[] = []) => ({
  name: image.split(":")[0]!,
  image: `registry.example/${image}`,
  env: env.map((name) => ({ name, value: "old" })),
});
const pod = (...containers: ReturnType<typeof container>[]) => ({ spec: { containers } });
const WITH_SIDECAR = { web: pod(container("app:v1"), container("envoy:v9")), worker: pod(container("app:v1")) };

const edit = (templates: object, edits: Edits, app = {}) =>
  [...editedAll({ name: "shop", ...app }, new Map(Object.entries(templates)), edits).values()].flatMap(containersOf);
const images = (...args: Parameters<typeof edit>) => edit(...args).map(({ image }) => image.split("/")[1]);

describe("a typed release of several workloads", () => {
  it("changes every container that runs the app's image, init containers too", () => {
    const web = {
      spec: { containers: [container("app:v1")], initContainers: [container("app:v1"), container("wait:v3")] },
    };
    expect(images({ web, worker: pod(container("app:v1")) }, { tag: "v2" })).toEqual([
      "app:v2",
      "app:v2",
      "wait:v3",
      "app:v2",
    ]);
  });

  it.each([
    ["a sidecar", WITH_SIDECAR],
    ["another program", { web: pod(container("app:v1")), cache: pod(container("redis:7")) }],
    ["a workload at another version", { web: pod(container("app:v1")), worker: pod(container("app:v0")) }],
  ])("asks which image a tag is for beside %s", (_, templates) => {
    expect(() => edit(templates, { tag: "v2" })).toThrow(/runs several images.*`--image registry.example\/app:v2`/);
  });

  it("takes the answer from the command, the allowed images or the default container", () => {
    const annotations = { "kubectl.kubernetes.io/default-container": "app" };
    const answered = [
      images(WITH_SIDECAR, { image: "registry.example/app:v2" }),
      images(WITH_SIDECAR, { tag: "v2", container: "app" }),
      images(WITH_SIDECAR, { tag: "v2" }, { images: ["registry.example/app"] }),
      images({ ...WITH_SIDECAR, web: { ...WITH_SIDECAR.web, metadata: { annotations } } }, { tag: "v2" }),
      images(WITH_SIDECAR, { images: ["registry.example/app:v2", "registry.example/unused:v1"] }),
    ];
    expect(answered).toEqual(answered.map(() => ["app:v2", "envoy:v9", "app:v2"]));
  });

  it("sets a variable only where it may be set, and refuses one that no container has", () => {
    const templates = { web: pod(container("app:v1", ["MODE"])), worker: pod(container("app:v1")) };
    expect(edit(templates, { env: ["MODE=new"] }).map(({ env }) => env)).toEqual([
      [{ name: "MODE", value: "new" }],
      [],
    ]);
    expect(() => edit(templates, { env: ["MOOD=new"] })).toThrow(
      "does not let `MOOD` be set from here. It allows MODE",
    );
  });
});
