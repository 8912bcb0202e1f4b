export type Labels = Record<string, string>;

export interface LabelRequirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: LabelRequirement[];
}

/** Takes a list because a cluster can be in several zones; a label has at most one value. */
export function requirementHolds({ operator, values = [] }: LabelRequirement, actual: string[]): boolean {
  const listed = actual.some((value) => values.includes(value));
  switch (operator) {
    case "In":
      return listed;
    case "NotIn":
      return !listed;
    case "Exists":
      return actual.length > 0;
    case "DoesNotExist":
      return actual.length === 0;
    default:
      return false;
  }
}

export function labelsMatch(labels: Labels | undefined, selector: LabelSelector): boolean {
  const valuesOf = (key: string): string[] => (labels && Object.hasOwn(labels, key) ? [labels[key] ?? ""] : []);
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels?.[key] === value) &&
    (selector.matchExpressions ?? []).every((requirement) => requirementHolds(requirement, valuesOf(requirement.key)))
  );
}
