// Whom a change of a ConfigMap or Secret may concern.
import type { Metadata } from "../../kube/types.js";

const textsOf = new WeakMap<object, Set<string>>();

/** The names of the objects that have its name anywhere in them. A user's policy may be anyone's, which is `undefined`. */
export function concernedBy(
  name: string,
  userPolicies: object[],
  objects: { metadata: Metadata }[][],
): (string | undefined)[] {
  if (userPolicies.some((policy) => mentions(policy, name))) return [undefined];
  return objects.flatMap((some) => some.filter((each) => mentions(each, name))).map(({ metadata }) => metadata.name);
}

function mentions(object: object, name: string): boolean {
  let texts = textsOf.get(object);
  if (!texts) {
    const found = (texts = new Set<string>());
    // The last part too, of a "Kind/name".
    JSON.stringify(object, (_, value: unknown) => {
      if (typeof value === "string") found.add(value.slice(value.lastIndexOf("/") + 1));
      return value;
    });
    textsOf.set(object, texts);
  }
  return texts.has(name);
}
