import { randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { RECORD_ANNOTATION } from "../../src/karmada/names.js";
import { unpackRollout } from "../../src/karmada/record-shapes.js";
import { recordAnnotation } from "../../src/karmada/write/records.js";
import { fixtures } from "../upgrade/fixtures.js";

it("leaves a record that has outgrown an annotation out of a write, so that Karmada takes an undo", () => {
  const [stored] = fixtures()
    .flatMap(({ content }) => content.objects)
    .flatMap(({ metadata }) => metadata.annotations?.[RECORD_ANNOTATION] ?? []);
  const rollout = unpackRollout(stored);
  expect(unpackRollout(recordAnnotation(rollout)[RECORD_ANNOTATION]!).id).toBe(rollout.id);

  rollout.spec.releases[0].notes.push(randomBytes(200 * 1024).toString("base64"));
  expect(recordAnnotation(rollout)).toEqual({});
});
