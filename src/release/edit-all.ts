// Applies --image, --tag and --env to all of an app's workloads.
import { Refusal } from "../common/refusal.js";
import type { App } from "../config/schema.js";
import { type Container, containersOf, type PodTemplate } from "../planner/model/pod-template.js";
import { listOf } from "../planner/model/words.js";
import {
  allowedVariables,
  containersNamed,
  defaultContainerOf,
  edited,
  type Edits,
  hasEdits,
  imageFor,
  isAllowedImage,
  readImage,
  repositoryIn,
  setVariable,
} from "./edit.js";

type Templates = Map<string, PodTemplate>;

type Editable = Pick<App, "name" | "env" | "images">;

/** `running` is by workload, and so is the result. */
export function editedAll(app: Editable, running: Templates, edits: Edits): Templates {
  if (running.size === 1 && !edits.images)
    return new Map([...running].map(([name, template]) => [name, edited(app, template, edits)]));
  const templates = structuredClone(running);
  const all = [...templates.values()].flatMap(containersOf);
  for (const image of edits.images ?? [])
    for (const container of all) if (repositoryIn(container.image) === repositoryIn(image)) container.image = image;
  if (!hasEdits(edits)) return templates;

  const chosen = containersFor(app, [...templates.values()], edits);
  for (const container of (edits.image ?? edits.tag) ? chosen : []) container.image = imageFor(container, edits);
  for (const assignment of edits.env ?? []) {
    const having = chosen.filter((container) =>
      allowedVariables(app, container).includes(assignment.split("=")[0] ?? ""),
    );
    // Where none may have it, the first says why.
    for (const container of having.length > 0 ? having : chosen) setVariable(app, container, assignment);
  }
  return templates;
}

/** Those of the given name, or else every one that runs the app's image. */
function containersFor(app: Editable, templates: PodTemplate[], { container: named, image, tag }: Edits): Container[] {
  const all = templates.flatMap(containersOf);
  const scope = named ? containersNamed(all, named) : all;
  const running = (repository: string): Container[] =>
    scope.filter((container) => repositoryIn(container.image) === repository);
  if (image && running(repositoryIn(image)).length > 0) return running(repositoryIn(image));

  const main = named
    ? scope
    : templates.flatMap((template) => defaultContainerOf(template) ?? template.spec.containers);
  const candidates = main.filter((container) => !app.images || isAllowedImage(app.images, container.image));
  const repositories = [...new Set(candidates.map((container) => repositoryIn(container.image)))];
  const chosen = repositories.length === 1 ? running(repositories[0]!) : main;
  const images = [...new Set(chosen.map((container) => container.image))];
  // A workload that is pinned to another version may be meant to stay there.
  if (images.length === 1 || !(image ?? tag)) return chosen;
  const example = `--image ${readImage(images[0]!).name}:${tag ?? "TAG"}`;
  throw new Refusal(
    "release",
    `${app.name} runs several images: ${listOf(
      images.map((each) => `\`${each}\``),
      8,
    )}. Which one is meant? Name it, as in \`${example}\`, or its \`--container\`.`,
  ).with({ field: "container" });
}
