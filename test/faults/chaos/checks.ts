// What must hold once the faults have stopped.
import { expect } from "vitest";
import { explain } from "../../../src/planner/model/reasons.js";
import { textOf } from "../../../src/sandbox/slack/index.js";
import type { AuditEntry } from "../../../src/store/commit.js";
import type { World } from "../../support/world.js";
import { isWrite } from "../support.js";
import type { Actor } from "./actor.js";

interface Post {
  id: string;
  /** "card", or how many entries were posted before. */
  place: string;
  count: number;
  time: number;
}

export function postsIn({ slack }: World): Post[] {
  return slack.calls
    .filter(({ method, ok }) => ok && method === "chat.postMessage")
    .map(({ args, time }) => {
      const { key, count } = JSON.parse(args.metadata as string).event_payload;
      const [id, place] = key.split("/");
      return { id, place, count, time };
    });
}

/** By rollout: when it first wrote to Karmada, and the revisions of its objects that it sent. */
export function followWrites(world: World) {
  const writes = new Map<string, { first: number; updates: Set<string> }>();
  world.fleet.sandbox!.intercept((request) => {
    const { method, path, body } = request;
    const id = /-rollout-(\w{6})/.exec(method === "POST" ? (body as any).metadata.name : path)?.[1];
    if (!id || !isWrite(request)) return undefined;
    if (!writes.has(id)) writes.set(id, { first: Date.now(), updates: new Set() });
    const revision =
      method === "PATCH" && (body as any[]).find(({ op, path }) => op === "add" && path.endsWith("revision"));
    if (revision) writes.get(id)!.updates.add(`${path} ${revision.value}`);
    return undefined;
  });
  return writes;
}

/** The revert at the end leaves the app as an unguarded one would be. */
export async function expectGuardHeld({ app, pipeline, stable, ended }: Actor) {
  if (!pipeline) return;
  const { approved, rejected } = await pipeline.guard();
  const aborted = ended.filter(({ spec: { outcome } }) => outcome?.kind === "aborted" && outcome.by);
  expect(pipeline.unapprovedPods(), `unapproved pods of ${app.name}`).toEqual([]);
  expect(approved.template.spec.containers[0]!.image).toMatch(new RegExp(`:${stable}$`));
  expect(rejected, `rejected by ${app.name}`).toEqual(aborted.map(({ spec }) => spec.releases[0].fingerprint));
  await pipeline.push(stable);
}

export async function expectNothingLeft({ app: { ns, name }, stable }: Actor) {
  const kinds = ["Deployment", "PropagationPolicy", "OverridePolicy", "ResourceBinding", "Work"] as const;
  const names = async () =>
    (await Promise.all(kinds.map((kind) => ns.list(kind)))).flat().map(({ metadata }) => metadata.name);
  await expect.poll(async () => (await names()).filter((each) => /-rollout-\w{6}/.test(each))).toEqual([]);
  await ns.settled();
  expect((await ns.get("Deployment", name)).spec.template.spec.containers[0].image).toMatch(new RegExp(`:${stable}$`));
}

export function expectRequestsCountOnce({ slack }: World, audit: AuditEntry[], actor: Actor) {
  for (const user of actor.askers) {
    const kinds = audit.filter(({ by }) => by === user).map(({ kind }) => kind);
    const answers = slack
      .ephemerals(user)
      .map((message) => textOf(message))
      .join("\n");
    expect(kinds.length, `entries of ${user}`).toBeLessThanOrEqual(1);
    // A redelivery that finds Redis away cannot know that the first delivery counted.
    if (/^(?!🚫|Since).*(Undoing the release|every pod there is replaced)/m.test(answers))
      expect(kinds, answers).toEqual(["command"]);
    else if (
      /nothing was (changed|started)/i.test(answers) &&
      !actor.redelivered.has(user) &&
      !answers.includes("/invite")
    )
      expect(kinds, `${user}: ${answers}`).not.toContain("command");
  }
}

export function expectWholeRecords(
  audit: AuditEntry[],
  posts: Post[],
  writes: ReturnType<typeof followWrites>,
  actor: Actor,
) {
  for (const { id, spec } of actor.ended) {
    const entries = audit.filter(({ rollout, kind }) => rollout === id && kind !== "refusal");
    const story = `rollout ${id}:\n${entries.map(({ at, kind, text }) => `${at} ${kind} ${text}`).join("\n")}`;
    expect(entries[0]?.text, story).toMatch(actor.app.way.opening);
    expect(
      entries.filter(({ kind }) => kind === "ending"),
      story,
    ).toHaveLength(1);
    expect(new Set(entries.map((entry) => JSON.stringify(entry))).size, story).toBe(entries.length);
    expect(story).not.toMatch(/Someone|Paused|Redis lost|is down to/);

    const [cards, lines] = [true, false].map((isCard) =>
      posts.filter((post) => post.id === id && (post.place === "card") === isCard),
    );
    const written = writes.get(id);
    if (!spec.outcome?.by) {
      expect([explain(spec.outcome?.reason), cards, written], story).toEqual([
        expect.stringContaining("is_archived"),
        [],
        undefined,
      ]);
      continue;
    }
    expect(entries.filter(({ text }) => text.startsWith("update ")).length, story).toBeGreaterThanOrEqual(
      written?.updates.size ?? 0,
    );
    expect(cards![0]!.time, story).toBeLessThanOrEqual(written?.first ?? Infinity);

    const deletions = actor.deletedCards.filter((each) => each === id).length;
    const shown = actor.cardsOf(id).map((card) => textOf(card).split("\n")[0]);
    expect(cards!.length, story).toBeLessThanOrEqual(1 + deletions);
    if (cards!.length > deletions) expect(shown, story).toEqual([expect.stringMatching(`: ${spec.outcome.kind}$`)]);
    // A line whose thread went with a deleted card may be posted again under the new one.
    const kept = deletions > 0 ? [...new Map(lines!.map((post) => [post.place, post])).values()] : lines!;
    let told = 0;
    for (const { place, count } of kept) {
      expect(Number(place), `${story}\n${JSON.stringify(lines)}`).toBe(told);
      told += count;
    }
    expect(told, story).toBe(entries.filter(({ kind }) => kind !== "write").length);
  }
}
