// What must hold once the faults have stopped. The witness has judged the members meanwhile.
import { expect } from "vitest";
import { KEEPS_ANNOTATION } from "../../../src/karmada/observe/dependencies.js";
import { groupBy } from "../../../src/planner/model/group-by.js";
import { explain } from "../../../src/planner/model/reasons.js";
import { textOf } from "../../../src/sandbox/slack/index.js";
import type { AuditEntry } from "../../../src/store/commit.js";
import { MEMBERS, type World } from "../../support/world.js";
import type { Actor, Ended } from "./actor.js";
import { CONFIG_MAP, SOAK_MS, type Way, workloadsOf } from "./apps.js";
import type { followWrites, Post } from "./ledger.js";

/** A guard remembers no more. */
const MOST_REJECTED = 100;
/** The first line of a rollout's record. */
const OPENINGS: Record<Way["by"], RegExp> = {
  tag: /^typed/,
  manifest: /^typed/,
  "bare command": /^typed/,
  button: /^clicked/,
  itself: /^started/,
};

const tagIn = (template: any) => template.spec.containers[0].image.split(":").at(-1);

export function groupedBy<T>(items: T[], keyOf: (item: T) => string | undefined) {
  const groups = groupBy(items, keyOf);
  return (key: string) => groups.get(key) ?? [];
}

/** The revert at the end leaves the app as an unguarded one would be. */
export async function expectGuardHeld({ app, pipeline, stable, ended }: Actor) {
  if (!app.way.guard) return;
  const guards = await pipeline.guards();
  const approved = guards.map((guard) => [guard.workload.name, tagIn(guard.approved.template)]);
  expect(Object.fromEntries(approved), `approved by ${app.name}`).toEqual(stable.tags);
  const aborted = ended
    .filter(({ outcome }) => outcome?.kind === "aborted" && outcome.reason?.code !== "CardNotPosted")
    .map(({ fingerprint }) => fingerprint);
  const rejected = guards.flatMap((guard) => guard.rejected);
  expect(aborted, `rejected by ${app.name} alone`).toEqual(expect.arrayContaining(rejected));
  expect(rejected, `rejected by ${app.name}`).toEqual(expect.arrayContaining(aborted.slice(-MOST_REJECTED)));
  await pipeline.push(stable);
}

export async function expectNothingLeft({ fleet }: World, { app: { ns, name, way }, stable, witness }: Actor) {
  const inKarmada = ["Deployment", "Service", "ConfigMap", "PropagationPolicy", "OverridePolicy"] as const;
  const leftovers = async () => {
    const lists = await Promise.all([...inKarmada, "ResourceBinding", "Work"].map((kind: any) => ns.list(kind)));
    const inMembers = MEMBERS.flatMap((member) =>
      inKarmada.flatMap((kind) => fleet.sandbox!.storeOf(member).list(kind, ns.name)),
    );
    const inUse = witness.configMapsRead().filter((each) => each !== CONFIG_MAP);
    return [...lists.flat(), ...inMembers]
      .map(({ metadata }) => `${metadata.name} ${metadata.annotations?.[KEEPS_ANNOTATION] ?? ""}`)
      .filter(
        (text) =>
          /-rollout-\w{6}/.test(text) || (/-revision-/.test(text) && !inUse.some((each) => text.includes(each))),
      );
  };
  // A run takes long, so the checks after this one should be heard too.
  await expect
    .poll(leftovers)
    .toEqual([])
    .catch((error: unknown) => expect.soft(error, `left by ${name}`).toBeUndefined());
  await ns.settled();
  for (const workload of workloadsOf(way))
    expect(tagIn((await ns.get("Deployment", workload)).spec.template), name).toBe(stable.tags[workload]);
  expect((await ns.get("ConfigMap", CONFIG_MAP))?.data.mode, name).toBe(stable.mode);
}

export function expectRequestsCountOnce({ slack }: World, entriesBy: (user: string) => AuditEntry[], actor: Actor) {
  const answersTo = new Map(actor.app.users.map((user) => [user, slack.ephemerals(user)]));
  for (const { user, at, until, wasRedelivered } of actor.people.requests) {
    const isOurs = (time: number) => time >= at && time < until;
    const kinds = entriesBy(user)
      .filter((entry) => isOurs(entry.at))
      .map(({ kind }) => kind);
    const answers = answersTo
      .get(user)!
      .filter(({ ts }) => isOurs(Number(ts) * 1000))
      .map((message) => textOf(message))
      .join("\n");
    expect.soft(kinds.length, `entries of ${user} at ${at}`).toBeLessThanOrEqual(1);
    // Its command is on record, and `expectWholeRecords` sees to it that nothing was written.
    const wasCalledOff = answers.includes("cannot post in this channel");
    // A redelivery that finds Redis away cannot know that the first delivery counted.
    if (/^(?!🚫|Since).*(Undoing the release|every pod there is replaced)/m.test(answers))
      expect.soft(kinds, answers).toEqual(["command"]);
    else if (/nothing was (changed|started)/i.test(answers) && !wasRedelivered && !wasCalledOff)
      expect.soft(kinds, `${user} at ${at}: ${answers}`).not.toContain("command");
  }
}

/** What the audit log says was so in the members by then. */
function expectNoFalseGreen({ seen, changed, way, wasPromoted }: Ended, entries: AuditEntry[], story: string) {
  const readyAt = (member: string) =>
    Math.max(...changed.map((each) => seen.ready.get(`${member} ${each}`) ?? Infinity));
  for (const { kind, text, at } of entries) {
    const healthy = /(member\d) is healthy/.exec(text)?.[1];
    if (healthy) expect.soft(readyAt(healthy), `false green in ${healthy}, ${story}`).toBeLessThanOrEqual(at);
    if (kind === "ending") expect.soft(seen.lastPodChange, `ended before its pods, ${story}`).toBeLessThanOrEqual(at);
  }
  const secondStep = Math.min(...changed.map((each) => seen.started.get(`member2 ${each}`) ?? Infinity));
  if (way.steps && !wasPromoted)
    expect.soft(secondStep, `a step before its turn, ${story}`).toBeGreaterThanOrEqual(readyAt("member1") + SOAK_MS);
}

export function expectWholeRecords(
  entriesOf: (rollout: string) => AuditEntry[],
  posts: Map<string, Post[]>,
  writes: ReturnType<typeof followWrites>,
  actor: Actor,
) {
  const cardsOf = groupedBy(
    actor.cards().map((card) => textOf(card)),
    (text) => /rollout (\w{6})\b/.exec(text)?.[1],
  );
  for (const ended of actor.ended) {
    const { id, outcome, release } = ended;
    const entries = entriesOf(id).filter(({ kind }) => kind !== "refusal");
    const story = `rollout ${id}:\n${entries.map(({ at, kind, text }) => `${at} ${kind} ${text}`).join("\n")}`;
    expect.soft(entries[0]?.text, story).toMatch(OPENINGS[actor.app.way.by]);
    expect
      .soft(
        entries.filter(({ kind }) => kind === "ending"),
        story,
      )
      .toHaveLength(1);
    expect.soft(new Set(entries.map((entry) => JSON.stringify(entry))).size, story).toBe(entries.length);
    expect.soft(story).not.toMatch(/Someone|Paused|Redis lost|is down to/);
    expectNoFalseGreen(ended, entries, story);

    const tried = posts.get(id) ?? [];
    const [cards, lines] = [true, false].map((isCard) =>
      tried.filter(({ place, wasRefused }) => !wasRefused && (place === "card") === isCard),
    );
    const written = writes.get(id);
    // The bot undoes a broken release itself if people are slow.
    if (!outcome?.by && !(release.isBroken && /ImagePullBackOff/.test(story))) {
      expect
        .soft([explain(outcome?.reason), cards, written], story)
        .toEqual([expect.stringContaining("is_archived"), [], undefined]);
      continue;
    }
    // Someone may abort it before Slack has refused its card.
    if (cards!.length === 0) {
      const isRefused = tried.some(({ wasRefused }) => wasRefused);
      expect.soft([outcome?.kind, isRefused, lines, written], story).toEqual(["aborted", true, [], undefined]);
      continue;
    }
    expect
      .soft(entries.filter(({ text }) => text.startsWith("update ")).length, story)
      .toBeGreaterThanOrEqual(written?.updates.size ?? 0);
    expect.soft(cards![0]!.time, story).toBeLessThanOrEqual(written?.first ?? Infinity);

    const deletions = actor.deletedCards.filter((each) => each === id).length;
    const shown = cardsOf(id).map((text) => text.split("\n")[0]);
    expect.soft(cards!.length, story).toBeLessThanOrEqual(1 + deletions);
    const title = ended.wasRolledBack ? "rolled back" : outcome?.by ? outcome.kind : "failed and was undone";
    if (cards!.length > deletions) expect.soft(shown, story).toEqual([expect.stringMatching(`: ${title}$`)]);
    // A line whose thread went with a deleted card may be posted again under the new one.
    const kept = deletions > 0 ? [...new Map(lines!.map((post) => [post.place, post])).values()] : lines!;
    let told = 0;
    for (const { place, count } of kept) {
      expect.soft(Number(place), `${story}\n${JSON.stringify(lines)}`).toBe(told);
      told += count;
    }
    expect.soft(told, story).toBe(entries.filter(({ kind }) => kind !== "write").length);
  }
}
