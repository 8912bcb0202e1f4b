import { z } from "zod";
import { duration } from "../common/values.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { repositoryOf } from "../kube/image.js";
import type { AnyKind } from "../kube/kinds.js";
import type { Workload } from "../planner/model/rollout.js";
import { beforeJob, type BeforeManifest } from "./before.js";
import { type Check, check } from "./checks.js";
import { freezeWindow } from "./freezes.js";
import { customKinds } from "./kinds.js";
import { group, rolloutStrategy, strategyOf } from "./strategy.js";

const CHANNEL_HELP = "expected a channel id such as C0123456789, not a name";

const dnsName = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/, "expected a lower-case Kubernetes name of up to 63 characters");
const people = z.array(
  z.string().regex(/^[UWS][A-Z0-9]{2,}$/, "expected the id of a user (U…, W…) or a user group (S…), not a name"),
);

const allowedImage = z.string().transform((text, context) => {
  try {
    if (/(:[\w.-]+|@.*)$/.test(text)) throw new Error("leave out the tag");
    // Two path parts keep a bare Docker Hub name from being read as one of `library`.
    const repository = repositoryOf(text.replace(/\/\*$/, "/x"));
    return text.endsWith("/*") ? repository.slice(0, -1) : repository;
  } catch (error) {
    context.addIssue({
      code: "custom",
      message: `expected a repository, or a prefix that ends in /*: ${(error as Error).message}`,
    });
    return z.NEVER;
  }
});

export const MOST_WORKLOADS = 20;

const workloadName = z
  .string()
  .regex(/^[a-zA-Z\d]+\/[a-zA-Z\d][a-zA-Z\d.-]{0,62}$/, "expected KIND/NAME, such as deployment/web");

export const appFields = z.strictObject({
  namespace: dnsName,
  channel: z.string(CHANNEL_HELP).regex(/^[CG][A-Z0-9]{2,}$/, CHANNEL_HELP),
  deployers: people.min(1),
  context: z.string().optional(),
  workload: workloadName.optional(),
  workloads: z
    .array(workloadName)
    .min(1, "expected at least one workload")
    .max(MOST_WORKLOADS, `an app has at most ${MOST_WORKLOADS} workloads`)
    .optional(),
  manifest: z.string().optional(),
  links: z.record(z.string().max(60), z.url({ protocol: /^https?$/ }).max(500)).default({}),
  gitops: z.boolean().optional(),
  guard: z.boolean().default(false),
  route: z
    .string()
    .regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, "expected the name of an HTTPRoute in the app's namespace")
    .optional(),
  routeDelay: duration.pipe(z.number().max(300_000, "expected at most 5m")).prefault("3s"),
  steps: z.array(z.string()).min(1).max(20).optional(),
  autoStart: z.boolean().default(false),
  follows: dnsName.optional(),
  before: z.array(beforeJob).max(10).default([]),
  approvers: people.min(1).optional(),
  approvals: z.int().min(1).max(10).default(1),
  approvalExpiry: duration.pipe(z.number().min(1000, "expected at least 1s")).prefault("12h"),
  selfApproval: z.boolean().default(true),
  emergency: people.default([]),
  images: z.array(allowedImage).optional(),
  env: z.array(z.string()).optional(),
  groups: z.array(group).default([]),
  rolloutStrategy: rolloutStrategy.optional(),
  checks: z.array(check).max(10).default([]),
  checkInterval: duration.pipe(z.number().min(1000, "expected at least 1s")).prefault("30s"),
  onFailure: z.enum(["rollback", "pause"]).default("rollback"),
  freezes: z.array(freezeWindow).default([]),
});

/** An app with its defaults. */
export const wholeApp = appFields.transform(({ rolloutStrategy: strategy, approvers, ...fields }, context) => {
  const fail = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
  if (fields.workload && fields.workloads) fail("workloads", "give `workload` or `workloads`, not both");
  const eligible = [...new Set(approvers ?? fields.deployers)];
  if (eligible.every((id) => !id.startsWith("S"))) {
    const mayLoseOne = !fields.selfApproval && fields.deployers.every((id) => eligible.includes(id));
    const available = eligible.length - (mayLoseOne ? 1 : 0);
    if (available < fields.approvals)
      fail("approvals", `needs ${fields.approvals}, but only ${available} could ever approve`);
  }
  for (const key of ["groups", "checks", "before"] as const) {
    const names = fields[key].map(({ name }) => name);
    const twice = names.find((name, index) => names.indexOf(name) !== index);
    if (twice) fail(key, `the name ${twice} is used twice`);
  }
  return { ...fields, approvers: eligible, strategy: strategy && strategyOf(strategy, fields.groups, context) };
});

/** Each app needs these, of its own or from `defaults`. */
export const REQUIRED = { namespace: true, channel: true, deployers: true } as const;

const writtenApp = appFields.partial(REQUIRED);
const notShared = z.never("no two apps can share a workload, so name it in each app").optional();

/** The file as it is written. */
export const configFile = z.strictObject({
  kinds: customKinds.default([]),
  defaults: writtenApp.extend({ workload: notShared, workloads: notShared }).optional(),
  apps: z.record(dnsName, writtenApp).refine((apps) => Object.keys(apps).length > 0, "expected at least one app"),
});

export interface App extends Omit<z.output<typeof wholeApp>, "workload" | "workloads"> {
  name: string;
  /** The keys that it takes from `defaults`. */
  inherited: string[];
  /** The first of `workloads`. All have its context and namespace. */
  workload: Workload;
  workloads: Workload[];
  checks: Check[];
  before: (z.output<typeof beforeJob> & { manifest: BeforeManifest })[];
}

/** Of the workloads, of the checks that are Jobs, and of `before`. */
export function kindsOf({ workloads, checks, before }: App): AnyKind[] {
  const jobs = checks.flatMap(({ manifest }) => manifest?.kind ?? []);
  return [
    ...new Set([
      ...workloads.map((workload) => adapterOf(workload).kind),
      ...jobs,
      ...before.map(({ manifest }) => manifest.kind),
    ]),
  ];
}
