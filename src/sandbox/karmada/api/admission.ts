import { labelsMatch } from "../../../planner/model/labels.js";
import {
  isDeployment,
  type Deployment,
  type Labels,
  type OverridePolicy,
  type PropagationPolicy,
  type Resource,
} from "../kinds.js";
import { same } from "../objects.js";
import { withDefaults } from "./defaults.js";
import { invalid } from "./errors.js";

const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
const LABEL_KEY = /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;
const ANNOTATIONS_LIMIT = 256 * 1024;

/** Defaults and validates an object. Throws the API server's 422. */
export function admit(input: Resource, old: Resource | undefined): Resource {
  const object = withDefaults(input, old);
  const [cause] = problems(object, old);
  if (cause) throw invalid(object, cause);
  return object;
}

function* problems(object: Resource, old: Resource | undefined): Generator<string> {
  const { name, labels, annotations } = object.metadata;
  if (!name || !NAME.test(name)) yield "metadata.name: Invalid value: must be a lowercase RFC 1123 subdomain";
  yield* labelProblems("metadata.labels", labels);
  for (const [key, value] of Object.entries(annotations ?? {})) {
    if (!LABEL_KEY.test(key) || typeof value !== "string") yield `metadata.annotations: Invalid value: "${key}"`;
  }
  if (
    Object.entries(annotations ?? {})
      .flat()
      .join("").length > ANNOTATIONS_LIMIT
  ) {
    yield `metadata.annotations: Too long: may not be more than ${ANNOTATIONS_LIMIT} bytes`;
  }
  if (isDeployment(object)) yield* deploymentProblems(object, old as Deployment | undefined);
  if (object.kind.endsWith("PropagationPolicy")) yield* propagationProblems(object as PropagationPolicy);
  if (object.kind.endsWith("OverridePolicy")) yield* overrideProblems(object as OverridePolicy);
}

function* labelProblems(field: string, labels: Labels | undefined): Generator<string> {
  for (const [key, value] of Object.entries(labels ?? {})) {
    if (!LABEL_KEY.test(key) || typeof value !== "string" || !LABEL_VALUE.test(value)) {
      yield `${field}: Invalid value: "${key}=${value}"`;
    }
  }
}

function* deploymentProblems({ spec }: Deployment, old: Deployment | undefined): Generator<string> {
  const { replicas, selector, template, strategy } = spec;
  if (!Number.isInteger(replicas) || replicas < 0)
    yield "spec.replicas: Invalid value: must be greater than or equal to 0";
  if (!selector) yield "spec.selector: Required value";
  if (old && !same(selector, old.spec.selector)) yield "spec.selector: Invalid value: field is immutable";
  yield* labelProblems("spec.template.labels", template?.metadata?.labels);
  if (!labelsMatch(template?.metadata?.labels, selector)) {
    yield "spec.template.metadata.labels: Invalid value: `selector` does not match template `labels`";
  }
  if (!template?.spec?.containers) yield "spec.template.spec.containers: Required value";
  for (const [i, { name, image, env }] of (template.spec?.containers ?? []).entries()) {
    const field = `spec.template.spec.containers[${i}]`;
    if (!name || !image) yield `${field}.${name ? "image" : "name"}: Required value`;
    for (const { name: variable, value = "", valueFrom } of env ?? []) {
      if (!variable || typeof value !== "string" || (value && valueFrom))
        yield `${field}.env: Invalid value: "${variable}"`;
    }
  }
  const limits = strategy?.rollingUpdate && [strategy.rollingUpdate.maxSurge, strategy.rollingUpdate.maxUnavailable];
  if (limits && strategy.type === "Recreate") {
    yield "spec.strategy.rollingUpdate: Forbidden: may not be specified when strategy `type` is 'Recreate'";
  }
  if (limits?.some((limit) => (typeof limit === "number" ? limit < 0 : !/^\d+%$/.test(limit ?? "")))) {
    yield "spec.strategy.rollingUpdate: Invalid value: must be a whole number or a percentage";
  }
  if (limits?.every((limit) => Number.parseInt(String(limit)) === 0)) {
    yield "spec.strategy.rollingUpdate.maxUnavailable: Invalid value: may not be 0 when `maxSurge` is 0";
  }
}

function* propagationProblems({ spec }: PropagationPolicy): Generator<string> {
  if (!spec.resourceSelectors?.length) yield "spec.resourceSelectors: Required value";
  if (spec.priority !== ((spec.priority ?? 0) | 0)) yield "spec.priority: Invalid value: must be of type int32";
}

function* overrideProblems({ spec }: OverridePolicy): Generator<string> {
  for (const { overriders } of spec.overrideRules ?? []) {
    if (!overriders) yield "spec.overrideRules.overriders: Required value";
    for (const { path, operator } of overriders?.plaintext ?? []) {
      if (path === undefined) yield "spec.overrideRules.overriders.plaintext.path: Required value";
      if (!["add", "remove", "replace"].includes(operator)) {
        yield `spec.overrideRules.overriders.plaintext.operator: Unsupported value: "${operator}"`;
      }
    }
  }
}
