import { ALL_KINDS, isNamespaced, KINDS, type Kind, type Resource } from "../kinds.js";
import { isRecord } from "../objects.js";
import { ApiError } from "./errors.js";

export interface Route {
  kind: Kind;
  namespace?: string;
  name?: string;
  /** The request is for the status subresource. */
  status: boolean;
  /** ClusterResourceBindings are kept as ResourceBindings without a namespace. */
  clusterBindings: boolean;
  query: URLSearchParams;
}

const PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+)(\/status)?)?\/?$/;
const BY_RESOURCE = new Map(ALL_KINDS.map((kind) => [`${KINDS[kind].apiVersion}/${KINDS[kind].plural}`, kind]));

export const noSuchResource = (): ApiError => new ApiError(404, "the server could not find the requested resource");

export function parseRoute(path: string, query: URLSearchParams): Route {
  const [, core, group, namespace, plural, name, status] = PATH.exec(path) ?? [];
  const clusterBindings = plural === "clusterresourcebindings";
  const kind = clusterBindings ? "ResourceBinding" : BY_RESOURCE.get(`${core ?? group}/${plural}`);
  if (!kind || (isNamespaced(kind) && !clusterBindings ? name && !namespace : namespace)) throw noSuchResource();
  return { kind, namespace, name, status: status !== undefined, clusterBindings, query };
}

type Test = (object: Resource) => boolean;

/** Which objects a list or a watch is about. */
export function selectionOf({ kind, namespace, clusterBindings, query }: Route): Test {
  const terms = (parameter: string): string[] => query.get(parameter)?.match(/(?:[^,(]|\([^)]*\))+/g) ?? [];
  const tests = [
    ...terms("labelSelector").map((term) => parseTerm(term, (object, key) => object.metadata.labels?.[key])),
    ...terms("fieldSelector").map((term) => parseTerm(term, fieldOf)),
    ({ metadata }: Resource) => kind !== "ResourceBinding" || clusterBindings === !metadata.namespace,
  ];
  return (object) => (!namespace || object.metadata.namespace === namespace) && tests.every((test) => test(object));
}

function fieldOf(object: Resource, path: string): unknown {
  return path.split(".").reduce<unknown>((part, key) => (isRecord(part) ? part[key] : undefined), object) ?? "";
}

function parseTerm(term: string, read: (object: Resource, key: string) => unknown): Test {
  const match = /^(!?)([\w./-]+)(?:\s*(==?|!=)\s*([^\s=]*)|\s+(in|notin)\s*\((.*)\))?$/.exec(term.trim());
  if (!match) throw new ApiError(400, `unable to parse requirement: "${term}"`);
  const [, absent, key = "", comparison, value, membership, list] = match;
  const values: unknown[] | undefined = (value ?? list)?.split(",").map((item) => item.trim());
  const negated = absent === "!" || comparison === "!=" || membership === "notin";
  return (object) => (values ? values.includes(read(object, key)) : read(object, key) !== undefined) !== negated;
}
