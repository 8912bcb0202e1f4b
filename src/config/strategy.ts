// `groups`, and `rolloutStrategy` in Open Cluster Management's form.
import { z } from "zod";
import { amount, didYouMean, duration, parseSelector } from "../common/values.js";
import type { Group, Strategy } from "../planner/model/rules.js";
import { namesIn } from "../planner/model/words.js";

// A label that no cluster can have would silently exempt it from the group's approval.
const LABEL_NAME = /[a-z\d]([\w.-]{0,61}[a-z\d])?/.source;
const labelKey = z
  .string()
  .regex(new RegExp(`^([a-z\\d.-]+/)?${LABEL_NAME}$`, "i"), "expected the key of a label, such as region");
const labelValue = z
  .string()
  .regex(new RegExp(`^(${LABEL_NAME})?$`, "i"), "expected one value of a label, such as eu-west");

const selectorObject = z.strictObject({
  matchLabels: z.record(labelKey, labelValue).optional(),
  matchExpressions: z
    .array(
      z
        .strictObject({
          key: labelKey,
          operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
          values: z.array(labelValue).optional(),
        })
        .refine(
          ({ operator, values = [] }) => operator.endsWith("In") === values.length > 0,
          "`In` and `NotIn` need `values`, and the others take none",
        ),
    )
    .optional(),
});

const selectorText = z.string().transform((text, context) => {
  const { data: selector } = selectorObject.safeParse(parseSelector(text));
  if (!selector) context.addIssue({ code: "custom", message: "expected a selector such as region=eu,tier!=dev" });
  return selector ?? z.NEVER;
});

export const group = z
  .strictObject({
    name: z
      .string()
      .regex(/^[a-z][a-z0-9-]{0,39}$/, "expected lower-case letters, digits and dashes")
      .refine((name) => name !== "all" && name !== "any", "`all` and `any` mean something else in commands"),
    // A name that no cluster can have would silently exempt it from the group's approval.
    clusters: z
      .array(z.string().regex(/^[a-z0-9][a-z0-9.-]*$/, "expected one cluster name, in lower case"))
      .min(1)
      .optional(),
    selector: z
      .union(
        [selectorText, selectorObject],
        "expected a selector such as region=eu, or matchLabels and matchExpressions",
      )
      .optional(),
    approval: z.boolean().default(false),
  })
  .refine(({ clusters, selector }) => !clusters !== !selector, "a group needs either `clusters` or `selector`");

const common = {
  minSuccessTime: duration.optional(),
  progressDeadline: z
    .union([z.literal("None").transform(() => Infinity), duration], "expected a duration such as 10m, or None")
    .refine((value) => value >= 1000, "expected at least 1s, or None")
    .optional(),
  maxFailures: amount.default(0),
};
const mandatoryDecisionGroups = z
  .array(z.strictObject({ groupName: z.string().optional(), groupIndex: z.int().min(0).optional() }))
  .optional();

const SECTIONS = { All: "all", Progressive: "progressive", ProgressivePerGroup: "progressivePerGroup" } as const;

export const rolloutStrategy = z
  .strictObject({
    type: z.enum(["All", "Progressive", "ProgressivePerGroup"]),
    all: z.strictObject(common).optional(),
    progressive: z
      .strictObject({
        ...common,
        mandatoryDecisionGroups,
        maxConcurrency: amount
          .refine((value) => Number.parseInt(String(value), 10) > 0, "expected at least 1")
          .optional(),
      })
      .optional(),
    progressivePerGroup: z.strictObject({ ...common, mandatoryDecisionGroups }).optional(),
  })
  .superRefine((strategy, context) => {
    for (const section of Object.values(SECTIONS)) {
      if (section === SECTIONS[strategy.type] || !strategy[section]) continue;
      context.addIssue({
        code: "custom",
        path: [section],
        message: `type ${strategy.type} reads \`${SECTIONS[strategy.type]}\`, not this`,
      });
    }
  });

export function strategyOf(
  written: z.output<typeof rolloutStrategy>,
  groups: Group[],
  context: z.RefinementCtx,
): Strategy {
  const section = SECTIONS[written.type];
  const { mandatoryDecisionGroups: mandatory = [], ...settings }: Partial<NonNullable<typeof written.progressive>> =
    written[section] ?? {};
  const names = namesIn(groups);
  const mandatoryGroups = mandatory.map(({ groupName, groupIndex = 0 }, index) => {
    const name = groupName ?? names[groupIndex] ?? `number ${groupIndex}`;
    if (!names.includes(name)) {
      const path = ["rolloutStrategy", section, "mandatoryDecisionGroups", index];
      context.addIssue({ code: "custom", path, message: `\`groups\` has no group ${name}.${didYouMean(name, names)}` });
    }
    return name;
  });
  return { type: written.type, maxFailures: 0, ...settings, mandatoryGroups };
}
