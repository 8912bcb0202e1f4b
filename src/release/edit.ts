// Applies --image, --tag and --env to a pod template, within what the app allows.
import { Refusal } from "../common/refusal.js";
import { didYouMean, looksLikeTag } from "../common/values.js";
import type { App } from "../config/schema.js";
import { formatImage, type Image, parseImage, repositoryOf } from "../kube/image.js";
import { type Container, containersOf, type PodTemplate } from "../planner/model/pod-template.js";
import { listOf, namesIn } from "../planner/model/words.js";

const VERSION = /^(\w[\w.-]{0,127}|(\w[\w.-]{0,127}@)?sha256:[\da-f]{64})$/;

/** Each of `images` replaces the image of every container of its repository. */
export type Edits = { image?: string; tag?: string; env?: string[]; container?: string; images?: string[] };

export function hasEdits({ image, tag, env }: Edits): boolean {
  return Boolean(image ?? tag ?? env?.length);
}

export function edited(app: Pick<App, "name" | "env">, stable: PodTemplate, edits: Edits): PodTemplate {
  const template = structuredClone(stable);
  const container = containerFor(template, edits);
  if (edits.image ?? edits.tag) container.image = imageFor(container, edits);

  for (const assignment of edits.env ?? []) setVariable(app, container, assignment);
  return template;
}

export function allowedVariables(app: Pick<App, "env">, { env = [] }: Container): string[] {
  return app.env ?? namesIn(env.filter(({ valueFrom }) => !valueFrom));
}

export function setVariable(app: Pick<App, "name" | "env">, container: Container, assignment: string): void {
  const allowed = allowedVariables(app, container);
  const name = assignment.slice(0, assignment.indexOf("="));
  if (!allowed.includes(name)) {
    const others = allowed.length > 0 ? `It allows ${listOf(allowed, 15)}` : "It allows none";
    throw new Refusal(
      "forbidden",
      `${app.name} does not let \`${name}\` be set from here.${didYouMean(name, allowed)} ${others}; \`env\` in the configuration changes that.`,
    ).with({ field: "env" });
  }
  const variable = { name, value: assignment.slice(name.length + 1) };
  const env = container.env ?? [];
  container.env = env.some((other) => other.name === name)
    ? env.map((other) => (other.name === name ? variable : other))
    : [...env, variable];
}

export function defaultContainerOf(template: PodTemplate): Container | undefined {
  const preferred = template.metadata?.annotations?.["kubectl.kubernetes.io/default-container"];
  return containersOf(template).find(({ name }) => name === preferred);
}

/** There is at least one. */
export function containersNamed(all: Container[], named: string): Container[] {
  const names = [...new Set(namesIn(all))];
  if (names.includes(named)) return all.filter(({ name }) => name === named);
  throw new Refusal(
    "unknown",
    `There is no container \`${named}\`.${didYouMean(named, names)} The pods have ${listOf(names, 15)}.`,
  ).with({ field: "container" });
}

function containerFor(template: PodTemplate, { container: named, image, tag }: Edits): Container {
  const all = containersOf(template);
  const names = namesIn(all);
  if (named) return containersNamed(all, named)[0]!;
  const repository = image && repositoryIn(image);
  const sameRepository = all.filter((container) => image && repositoryIn(container.image) === repository);
  const choices = [
    sameRepository,
    template.spec.containers,
    all.filter((each) => each === defaultContainerOf(template)),
  ];
  const [only] = choices.find((choice) => choice.length === 1) ?? [];
  // A migration that stays on the old image is rarely meant.
  const twins = only && (image ?? tag) ? all.filter((container) => container.image === only.image) : [];
  if (only && twins.length <= 1) return only;
  const cause = only
    ? `Containers ${listOf(namesIn(twins))} share one image`
    : `The pod has containers ${listOf(names, 15)}`;
  throw new Refusal(
    "release",
    `${cause}. Name one with \`--container\`, or change several through the app's manifest file.`,
  ).with({ field: "container" });
}

export function imageFor(container: Container, { image, tag }: Edits): string {
  const given = readImage(image ?? container.image);
  if (image && tag && (given.tag ?? given.digest))
    throw new Refusal("syntax", "`--image` has a tag or digest already, so leave out `--tag`.");
  if (!tag && !given.tag && !given.digest) {
    const refusal = new Refusal("release", `\`${image}\` has no tag or digest, which would mean \`latest\`. Name one.`);
    throw image && looksLikeTag(image) ? refusal.correcting(/--image/, "--tag") : refusal;
  }
  if (!tag) return formatImage(given);
  const version = tag.replace(/^[:@]/, "");
  if (!VERSION.test(version))
    throw new Refusal("syntax", `\`${tag}\` is not a tag or a whole digest. For a full reference, use \`--image\`.`);
  return `${given.name}${version.startsWith("sha256:") ? "@" : ":"}${version}`;
}

export function readImage(reference: string): Image {
  try {
    // Slack makes a link of anything that looks like a host.
    return parseImage(reference.replace(/^https?:\/\//, ""));
  } catch (error) {
    throw new Refusal("syntax", `\`${reference}\` is not an image reference: ${(error as Error).message}.`);
  }
}

export function repositoryIn(reference: string): string {
  return repositoryOf(formatImage(readImage(reference)));
}

export function isAllowedImage(allowed: string[], image: string): boolean {
  const repository = repositoryIn(image);
  return allowed.some((entry) => (entry.endsWith("/") ? repository.startsWith(entry) : repository === entry));
}

export function requireAllowedImages(app: Pick<App, "name" | "images">, running: string[], wanted: string[]): void {
  const allowed = app.images ?? [...new Set(running.map(repositoryIn))];
  for (const image of wanted) {
    if (running.includes(image) || isAllowedImage(allowed, image)) continue;
    const repository = repositoryIn(image);
    throw new Refusal(
      "forbidden",
      `${app.name} may not run images from \`${repository}\`. It allows ${listOf(allowed)}; \`images\` in the configuration changes that.`,
    );
  }
}
