// Pieces of the JSON Patches by which the bot writes.
import type { Metadata } from "../../kube/types.js";
import type { Labels } from "../../planner/model/labels.js";
import { SEQUENCE_ANNOTATION } from "../names.js";
import { sequenceIn } from "../observe/leftovers.js";

export function annotate(key: string, value: string): object {
  return { op: "add", path: `/metadata/annotations/${key.replace("/", "~1")}`, value };
}

export function testUid(planned: Metadata | undefined): object {
  return { op: "test", path: "/metadata/uid", value: planned?.uid };
}

/** Replaces the spec of an object of the bot's, if that still has the sequence number that it was planned with. */
export function rewriting(planned: Metadata | undefined, annotations: Labels, spec: object): object[] {
  return [
    { ...annotate(SEQUENCE_ANNOTATION, String(sequenceIn(planned))), op: "test" },
    ...Object.entries(annotations).map(([key, value]) => annotate(key, value)),
    { op: "replace", path: "/spec", value: spec },
  ];
}
