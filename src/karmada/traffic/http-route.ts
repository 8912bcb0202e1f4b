// The Gateway API's HTTPRoute. Its rules are replaced as a whole, since an index means nothing once someone edits them.
import type { Condition } from "../../kube/types.js";
import type { Header } from "../../planner/model/traffic.js";
import type { RouteObject, Router } from "./router.js";

/** The API's own limits. */
const MOST = { rules: 16, backends: 16, matches: 128, headers: 16, weight: 1_000_000 };

interface Reference {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
}

interface Backend extends Reference {
  weight?: number;
}

interface Rule {
  name?: string;
  matches?: { headers?: Header[]; queryParams?: unknown[] }[];
  backendRefs?: Backend[];
}

interface HttpRoute extends RouteObject {
  spec: { parentRefs?: Reference[]; rules?: Rule[] };
  status?: { parents?: { parentRef: Reference; conditions?: (Condition & { observedGeneration?: number })[] }[] };
}

function serviceIn({ metadata }: HttpRoute, backend: Backend): string | undefined {
  const { group = "", kind = "Service", namespace = metadata.namespace, name, weight } = backend;
  return group === "" && kind === "Service" && namespace === metadata.namespace && weight !== 0 ? name : undefined;
}

function matchesOf({ matches }: Rule): NonNullable<Rule["matches"]> {
  return matches?.length ? matches : [{}];
}

function greatestDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestDivisor(b, a % b);
}

/** With 3 for the Service and 1 for another, 10% makes 27, 3 and 10, so that the other keeps its quarter. */
function weighted(rule: Rule, isOurs: (backend: Backend) => boolean, canary: string, percent: number): Rule {
  if (percent === 0 || !rule.backendRefs?.some(isOurs)) return rule;
  const backends = rule.backendRefs.flatMap((backend) => {
    const part = (share: number, name = backend.name): Backend & { weight: number } => ({
      ...backend,
      name,
      weight: (backend.weight ?? 1) * share,
    });
    return isOurs(backend) ? [...(percent < 100 ? [part(100 - percent)] : []), part(percent, canary)] : [part(100)];
  });
  const divisor = backends.map(({ weight }) => weight).reduce(greatestDivisor);
  return { ...rule, backendRefs: backends.map((backend) => ({ ...backend, weight: backend.weight / divisor })) };
}

/** A rule's name has to be unique. */
function withHeader({ name: _, ...rule }: Rule, header: Header): Rule {
  return {
    ...rule,
    matches: matchesOf(rule).map((match) => ({ ...match, headers: [...(match.headers ?? []), header] })),
  };
}

function limitPassedBy(rules: Rule[]): string | undefined {
  const matches = rules.flatMap(matchesOf);
  const backends = rules.map(({ backendRefs = [] }) => backendRefs);
  if (rules.length > MOST.rules) return `${MOST.rules} rules`;
  if (matches.length > MOST.matches) return `${MOST.matches} matches`;
  if (matches.some(({ headers = [] }) => headers.length > MOST.headers)) return `${MOST.headers} headers in a match`;
  if (backends.some(({ length }) => length > MOST.backends)) return `${MOST.backends} backends in a rule`;
  return backends.flat().some(({ weight = 1 }) => weight > MOST.weight) ? `${MOST.weight} as a weight` : undefined;
}

export const httpRoute: Router = {
  kind: "HTTPRoute",

  servicesOf: (route: HttpRoute) => [
    ...new Set(
      route.spec.rules?.flatMap(({ backendRefs = [] }) => backendRefs.flatMap((each) => serviceIn(route, each) ?? [])),
    ),
  ],

  divide(route: HttpRoute, service, canary, { weight, header }) {
    const { rules = [] } = route.spec;
    const isOurs = (backend: Backend): boolean => serviceIn(route, backend) === service;
    if (!rules.some(({ backendRefs }) => backendRefs?.some(isOurs))) return `sends nothing to Service \`${service}\``;
    const headers = rules.flatMap(matchesOf).flatMap((match) => match.headers ?? []);
    if (headers.some(({ name }) => name.toLowerCase() === header?.name))
      return `matches on the header \`${header?.name}\` itself`;
    // One more header outranks a rule that matches by header or query, so those get it too and keep their place.
    const needsTwin = (rule: Rule): boolean =>
      rule.backendRefs?.some(isOurs) === true ||
      matchesOf(rule).some(({ headers, queryParams }) => Boolean(headers?.length || queryParams?.length));
    const divided = [
      ...rules.map((rule) => weighted(rule, isOurs, canary, weight)),
      ...(header ? rules.filter(needsTwin).map((rule) => withHeader(weighted(rule, isOurs, canary, 100), header)) : []),
    ];
    const limit = limitPassedBy(divided);
    return limit ? `would need more than ${limit}` : [{ path: "/spec/rules", operator: "add", value: divided }];
  },

  statusOf({ metadata, spec: { parentRefs = [] }, status: { parents = [] } = {} }: HttpRoute) {
    const idOf = ({ namespace = metadata.namespace, name }: Reference): string => `${namespace}/${name}`;
    const verdicts = parentRefs.flatMap((parent) => {
      const own = parents.filter(({ parentRef }) => idOf(parentRef) === idOf(parent));
      const accepted = own.map(({ conditions }) => conditions?.find(({ type }) => type === "Accepted"));
      return (accepted.length > 0 ? accepted : [undefined]).map((condition) => ({ id: idOf(parent), condition }));
    });
    const isCurrent = verdicts.every(
      ({ condition }) => !condition || condition.observedGeneration === metadata.generation,
    );
    // One listener of a gateway may turn it down while another serves it.
    const accepts = (id: string): boolean =>
      verdicts.some((each) => each.id === id && each.condition?.status === "True");
    const refusing = verdicts.find(({ id }) => !accepts(id));
    if (!refusing) return { isCurrent, rejection: verdicts.length === 0 ? "names no gateway" : undefined };
    const { reason = "it reports nothing, so it may not exist", message } = refusing.condition ?? {};
    return { isCurrent, rejection: `is not accepted by gateway \`${refusing.id}\`: ${message || reason}` };
  },

  gatewaysOf: ({ metadata, spec: { parentRefs = [] } }: HttpRoute) =>
    parentRefs
      .filter(({ kind = "Gateway" }) => kind === "Gateway")
      .map(({ namespace = metadata.namespace, name }) => ({ kind: "Gateway", namespace, name })),
};
