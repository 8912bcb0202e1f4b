import { parseFamiliarName, parseQualifiedName } from "@swimlane/docker-reference";

export interface Image {
  /** Registry and repository, as written. */
  name: string;
  tag?: string;
  digest?: string;
}

/** Throws on a malformed reference. */
export function parseImage(reference: string): Image {
  const { domain, repository, tag, digest } = parseQualifiedName(reference);
  return { name: [domain, repository].filter(Boolean).join("/"), tag, digest };
}

export function formatImage({ name, tag, digest }: Image): string {
  return `${name}${tag ? `:${tag}` : ""}${digest ? `@${digest}` : ""}`;
}

/** The same for every spelling of one repository, such as `nginx` and `library/nginx`. */
export function repositoryOf(reference: string): string {
  return parseFamiliarName(parseImage(reference).name).repositoryUrl;
}
