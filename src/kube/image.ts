import { parseFamiliarName, parseQualifiedName } from "@swimlane/docker-reference";

export interface Image {
  /** Registry and repository, as written. */
  name: string;
  tag?: string;
  digest?: string;
}

const PATH_PART = /[a-z\d]+(?:(?:[._]|__|-+)[a-z\d]+)*/.source;
const IMAGE = new RegExp(
  String.raw`^([a-zA-Z\d.-]+(:\d+)?/)?${PATH_PART}(/${PATH_PART})*(:\w[\w.-]{0,127})?(@sha(256|512):[\da-f]{64,128})?$`,
);

/** The library that splits references takes exponential time to reject one, so it is given only those that pass. */
function wellFormed(reference: string): string {
  const [host = ""] = /^[^/]*(?=\/)/.exec(reference) ?? [];
  if (!IMAGE.test(reference) || /(^|\.)[.-]|[.-](\.|:|$)/.test(host))
    throw new Error("it has the form registry/name:tag or registry/name@sha256:…, with the name in lower case");
  return reference;
}

/** Throws on a malformed reference. */
export function parseImage(reference: string): Image {
  const { domain, repository, tag, digest } = parseQualifiedName(wellFormed(reference));
  return { name: [domain, repository].filter(Boolean).join("/"), tag, digest };
}

export function formatImage({ name, tag, digest }: Image): string {
  return `${name}${tag ? `:${tag}` : ""}${digest ? `@${digest}` : ""}`;
}

/** The same for every spelling of one repository, such as `nginx` and `library/nginx`. */
export function repositoryOf(reference: string): string {
  return parseFamiliarName(parseImage(reference).name).repositoryUrl;
}

/** For comparing. A template may hold a placeholder that overrides replace, and that is equal only to itself. */
export function identityOf(reference: string): { repository: string; version: string; id: string } {
  try {
    const { digest, tag = digest ? undefined : "latest" } = parseImage(reference);
    const [repository, version] = [repositoryOf(reference), formatImage({ name: "", tag, digest })];
    return { repository, version, id: repository + version };
  } catch {
    return { repository: reference, version: reference, id: reference };
  }
}
