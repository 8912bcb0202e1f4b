import { didYouMean } from "../common/values.js";
import type { App } from "./schema.js";

/** What is wrong with the `follows` of an app, if anything. */
export function followsProblem(apps: ReadonlyMap<string, Pick<App, "follows">>, name: string): string | undefined {
  const follows = apps.get(name)?.follows;
  if (follows && !apps.has(follows)) return `there is no app ${follows}.${didYouMean(follows, [...apps.keys()])}`;
  const chain = [name];
  for (let next = follows; next; next = apps.get(next)?.follows) {
    if (next === name) return `${[...chain, name].join(" follows ")}, so none of them could take an image first`;
    // A cycle further on is reported at its own apps.
    if (chain.includes(next)) break;
    chain.push(next);
  }
  return undefined;
}
