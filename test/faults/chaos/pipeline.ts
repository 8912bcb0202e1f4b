// An app's pipeline: it writes revisions to Karmada, or to the app's manifest.
import { dump } from "js-yaml";
import { vi } from "vitest";
import { GUARD_LABEL } from "../../../src/karmada/names.js";
import { guardIn } from "../../../src/karmada/observe/guard.js";
import { buttonsOf, textOf } from "../../../src/sandbox/slack/index.js";
import type { World } from "../../support/world.js";
import { type App, objectsOf, type Revision } from "./apps.js";
import { STUCK_MS } from "./waiting.js";

export class Pipeline {
  isWriting = false;

  constructor(
    private readonly world: World,
    private readonly app: App,
  ) {}

  /** With `over`, only the objects that differ from that revision's are written. */
  async push(revision: Revision, over?: Revision) {
    const known = over ? objectsOf(over).map((object) => JSON.stringify(object)) : [];
    const objects = objectsOf(revision).filter((object) => !known.includes(JSON.stringify(object)));
    this.isWriting = true;
    await vi.waitFor(() => this.app.ns.apply(objects), { timeout: STUCK_MS });
    this.isWriting = false;
  }

  writeManifest(revision: Revision) {
    const documents = objectsOf(revision).map((object) => dump(object));
    return this.world.write(`${this.app.name}.yaml`, documents.join("---\n"));
  }

  /** The latest offer that names all that differs from `stable`. */
  offerOf({ tags, mode }: Revision, stable: Revision, since: number) {
    const news = Object.entries(tags).flatMap(([name, tag]) => (tag === stable.tags[name] ? [] : `:${tag}\``));
    if (mode !== stable.mode) news.push(`→ \`${mode}\``);
    return this.world.slack
      .messages(this.app.channel, since)
      .findLast(
        (message) => buttonsOf(message).includes("Start") && news.every((each) => textOf(message).includes(each)),
      );
  }

  async guards() {
    const policies = await this.app.ns.list("OverridePolicy");
    return policies.filter(({ metadata }) => metadata.labels?.[GUARD_LABEL]).map((policy) => guardIn(policy));
  }
}
