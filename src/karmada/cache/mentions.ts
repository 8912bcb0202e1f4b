// Which cached objects have a name anywhere in them. It tells whom a change of a ConfigMap or Secret may concern.
const textsOf = new WeakMap<object, Set<string>>();

export function mentions(object: object, name: string): boolean {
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
