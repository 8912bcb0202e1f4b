// `defaults` holds the keys that apps share. An app's own key wins whole: nothing inside a value is merged.
import type { App } from "./schema.js";

export function withDefaults<Keys extends object>(defaults: Keys | undefined, own: Keys): Keys {
  return { ...defaults, ...own };
}

/** Where a value was written, for an error. `path` starts with the app's key, as in `steps[2]`. */
export function placeOf({ name, inherited }: Pick<App, "name" | "inherited">, path: string): string {
  const [key = ""] = path.split(/[.[]/);
  return inherited.includes(key) ? `defaults.${path} (for apps.${name})` : `apps.${name}.${path}`;
}
