// `kinds`: custom resources that have a pod template.
import { z } from "zod";
import { isReservedKind } from "../kube/kinds.js";
import type { CustomKind } from "../planner/model/custom-kind.js";

const inSpec = z
  .string()
  .regex(/^\.?spec(\.[a-zA-Z][\w-]*)+$/, "expected a dotted path such as spec.template, which passes through no list")
  .transform((path) => path.replace(/^\./, ""));

const inStatus = z
  .string()
  .regex(/^\.?[a-zA-Z][\w-]*(\.[a-zA-Z][\w-]*)*$/, "expected a field of the status, such as readyReplicas")
  .transform((path) => path.replace(/^\.?(status\.)?/, ""));

const status = z
  .strictObject({
    replicas: inStatus.prefault("replicas"),
    updated: inStatus.prefault("updatedReplicas"),
    available: inStatus.prefault("availableReplicas"),
    observedGeneration: inStatus.prefault("observedGeneration"),
  })
  .refine(
    (fields) => new Set([...Object.values(fields), "generation", "resourceTemplateGeneration"]).size === 6,
    "each needs a field of its own that the controller writes: one that is compared with itself proves nothing",
  );

const customKind = z
  .strictObject({
    apiVersion: z
      .string()
      .regex(/^[a-z0-9-]+(\.[a-z0-9-]+)+\/[a-z0-9]+$/, "expected GROUP/VERSION, as in example.io/v1"),
    kind: z
      .string()
      .regex(/^[A-Z][A-Za-z0-9]*$/, "expected the kind as in a manifest, such as WebApp")
      .refine((kind) => !isReservedKind(kind), "the bot would take it for a kind that it knows already"),
    plural: z
      .string()
      .regex(/^[a-z][a-z0-9]*$/, "expected the plural as in the CRD, such as webapps")
      .optional(),
    template: inSpec.prefault("spec.template"),
    replicas: inSpec.prefault("spec.replicas"),
    status: status.prefault({}),
  })
  .transform(({ plural, ...given }): CustomKind => ({ ...given, plural: plural ?? `${given.kind.toLowerCase()}s` }));

export const customKinds = z
  .array(customKind)
  .refine(
    (kinds) => new Set(kinds.map(({ kind }) => kind.toLowerCase())).size === kinds.length,
    "a kind is described twice",
  );
