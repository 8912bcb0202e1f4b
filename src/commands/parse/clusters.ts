// Resolves CLUSTERS.
import { Refusal } from "../../common/refusal.js";
import { didYouMean, looksLikeTag, parseSelector } from "../../common/values.js";
import type { App } from "../../config/schema.js";
import type { FleetCluster } from "../../planner/model/fleet.js";
import { labelsMatch } from "../../planner/model/labels.js";
import { inGroup } from "../../planner/model/rules.js";
import { listOf, namesIn } from "../../planner/model/words.js";

const OPTION_TERM = /^(tag|version|image|container|replicas|wait|deadline|surge|unavailable)=[^=]/;

export type Selectable = Pick<FleetCluster, "name" | "labels">;

export interface Selection {
  clusters: string[];
  pick?: number;
}

/** `placed` run the app; `known` are all of Karmada's clusters. */
export function resolveSelection(
  terms: string[],
  app: Pick<App, "name" | "groups">,
  placed: Selectable[],
  known: string[],
): Selection {
  const names = namesIn(placed);
  const runsIn = `${app.name} runs in ${listOf(names, 20)}.`;
  const matching = (what: string, matches: (cluster: Selectable) => boolean): string[] => {
    const found = placed.filter(matches).map(({ name }) => name);
    if (found.length === 0) throw new Refusal("unknown", `No cluster ${what} runs the app. ${runsIn}`);
    return found;
  };

  // No cluster has such a label, so it is an option without its dashes.
  const option = terms.find(
    (term) => OPTION_TERM.test(term) && !placed.some(({ labels }) => Object.hasOwn(labels, term.split("=")[0] ?? "")),
  );
  if (option) {
    const [, name = ""] = OPTION_TERM.exec(option) ?? [];
    throw new Refusal("syntax", `\`${option}\` is no cluster or selector.`).correcting(
      new RegExp(`${name} ?=[^ ,]*`),
      `--${name === "version" ? "tag" : name} ${option.slice(name.length + 1)}`,
    );
  }
  if (terms.some((term) => term.includes("="))) {
    const selector = parseSelector(terms.join());
    if (!selector) {
      throw new Refusal(
        "syntax",
        `\`${terms.join(" ")}\` is neither a list of names nor a selector such as \`region=eu,tier!=dev\`. Each variable needs its own \`--env\`.`,
      );
    }
    return { clusters: matching(`with \`${terms.join()}\``, ({ labels }) => labelsMatch(labels, selector)) };
  }
  const any = terms.length === 1 ? /^any(?::(\d+))?$/i.exec(terms.join()) : null;
  if (any) return { clusters: names, pick: Number(any[1] ?? 1) };

  const resolve = (typed: string): string[] => {
    const term = typed.toLowerCase();
    const group = app.groups.find(({ name }) => name === term);
    if (term === "all") return names;
    if (group && known.includes(term))
      throw new Refusal("unknown", `\`${term}\` is both a cluster and a group. Rename the group, or use a selector.`);
    if (group) return matching(`of group \`${term}\``, (cluster) => inGroup(group, cluster));
    if (names.includes(term)) return [term];
    if (known.includes(term)) throw new Refusal("unknown", `\`${term}\` does not run the app. ${runsIn}`);
    if (
      /^\d{1,3}%?$/.test(term) &&
      terms.length > 1 &&
      (term.endsWith("%") || terms.filter((each) => /^\d+$/.test(each)).length > 1)
    )
      throw new Refusal("syntax", "Percentages are for a wave.").correcting(/(canary|rolling)/, "wave");
    if (looksLikeTag(term) && terms.length > 1)
      throw new Refusal("unknown", `\`${term}\` is no cluster or group. ${runsIn}`).correcting(typed, `--tag ${typed}`);
    throw new Refusal(
      "unknown",
      `There is no cluster or group \`${term}\`.${didYouMean(term, [...names, ...app.groups.map(({ name }) => name)])} ${runsIn}`,
    );
  };
  const chosen = new Set(terms.flatMap(resolve));
  return { clusters: names.filter((name) => chosen.has(name)) };
}
