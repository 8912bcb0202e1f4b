// Offers an app what the one that it follows has finalized, and withdraws what that has rolled back. It goes by the
// store alone, so nothing is lost with a worker that dies between the two.
import { randomBytes } from "node:crypto";
import { changeList, openNote, startButton } from "../commands/offers.js";
import { imagesIn, quotedImages, type Verdict, verdictsOf } from "../commands/upstream.js";
import { redactText } from "../common/redact.js";
import { Refusal } from "../common/refusal.js";
import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import { approvedOf } from "../karmada/observe/app.js";
import { stop } from "../planner/actions/pause.js";
import { type Draft, draftOf } from "../planner/context.js";
import { imagesOf, type Revision } from "../planner/model/revision.js";
import { latestRelease, type Rollout } from "../planner/model/rollout.js";
import { listOf, namesIn } from "../planner/model/words.js";
import { imagesOutside, imagesToTake } from "../release/images.js";
import { heldOrigin, propose, requireApproved } from "../release/propose.js";
import type { Services } from "../services.js";
import { candidateOf, replaceCandidate, type Staged } from "../store/candidates.js";
import { type Followed, followedOf, setFollowed } from "../store/followed.js";
import { type Notice, recordWithNotice } from "./notices.js";

/** The sweep asks every second, so it reads only this much of the history. */
const RECENT = 10;

/** What one verdict upstream comes to. */
interface Outcome {
  offer?: Followed["offer"];
  candidate?: Staged;
  notice?: Notice;
}

interface News {
  upstream: string;
  followed?: Followed;
  verdict?: Verdict;
  name: string;
}

/** Nothing if the app is up to date. */
async function newsFor(
  { redis, rollouts }: Services,
  { name: app, follows: upstream }: App,
): Promise<News | undefined> {
  if (!upstream) return undefined;
  // First, so that the record of a worker which has seen a later verdict fails this one's commit.
  const followed = await followedOf(redis, app);
  const [verdict] = await verdictsOf(rollouts, upstream, RECENT);
  const name = verdict ? `${verdict.id} ${verdict.to}` : "";
  return followed?.upstream === upstream && followed.verdict === name
    ? undefined
    : { upstream, followed, verdict, name };
}

export async function followersDue(services: Services): Promise<string[]> {
  const apps = [...services.apps.values()];
  const news = await Promise.all(apps.map((app) => newsFor(services, app)));
  return namesIn(apps.filter((_, index) => news[index]));
}

export async function follow(services: Services, app: App): Promise<void> {
  const { redis, rollouts, deliveries, planes, queues } = services;
  const news = await newsFor(services, app);
  if (!news) return;
  const { upstream, followed, verdict, name } = news;
  const [staged, open] = await Promise.all([candidateOf(redis, app.name), rollouts.open(app.name)]);
  const { judged = [], before = [] } = verdict ? await imagesIn(rollouts, verdict) : {};
  // What was finalized before it began to follow is offered, but does not start unasked. Nor do images that are no news.
  const mayStart = app.autoStart && followed?.upstream === upstream && imagesOutside(judged, before).length > 0;
  const about = { app, upstream, id: verdict?.id ?? "", images: judged, offered: followed?.offer, open: open?.rollout };
  const plane = planes.of(app);
  const { offer, candidate, notice } = verdict?.isRollback
    ? withdrawal(plane, about)
    : await offering(plane, about, mayStart);

  const isVoid = staged !== undefined && staged.id === followed?.offer?.candidate && staged.id !== offer?.candidate;
  const swaps = [
    setFollowed(app.name, followed, { upstream, verdict: name, offer }),
    ...(candidate || isVoid ? [replaceCandidate(app.name, staged, candidate)] : []),
  ];
  const [expect, operations] = [swaps.flatMap((swap) => swap.expect), swaps.flatMap((swap) => swap.operations)];
  if (open && verdict?.isRollback && ships(open.rollout, judged)) {
    const { rollout, events, now } = pauseFor(draftOf(open.rollout, Date.now()), about);
    if ((await rollouts.save(rollout, { before: open, events, now, due: now, also: operations, expect })) !== "done")
      throw new Error("the open rollout has changed");
    queues.deliver.add(rollout.id);
    return queues.reconcile.add(app.name);
  }
  const url = notice && (await deliveries.get(about.id)).permalink;
  const link = url ? { url, label: `Rollout ${about.id} of ${upstream}` } : undefined;
  await recordWithNotice(services, app, { expect, operations }, notice && { ...notice, link });
}

interface About {
  app: App;
  upstream: string;
  /** The rollout there, and the images that it has finalized or rolled back. */
  id: string;
  images: string[];
  offered: Followed["offer"];
  open: Rollout | undefined;
}

function shared(some: string[], others: string[]): string[] {
  return imagesOutside(some, imagesOutside(some, others));
}

async function offering(plane: ControlPlane, about: About, mayStart: boolean): Promise<Outcome> {
  const { app, upstream, id, images: finalized, offered, open } = about;
  const isOffered =
    offered?.images.length === finalized.length && imagesOutside(finalized, offered.images).length === 0;
  if (finalized.length === 0 || isOffered) return { offer: offered };
  const offer = { images: finalized };
  const lead = `${upstream} has finalized rollout ${id}`;
  try {
    const { images, ambiguous } = imagesToTake(finalized, imagesOf(requireApproved(plane, app)));
    if (ambiguous.length > 0)
      throw new Refusal(
        "release",
        `It runs several images of ${listOf(ambiguous)}. Name each with \`--image\` and \`--container\`, or in a manifest.`,
      );
    const has = (revision: Revision | undefined): boolean =>
      revision !== undefined && imagesOutside(images, imagesOf(revision)).length === 0;
    if (images.length === 0 || (open?.status.phase === "open" && has(latestRelease(open)))) return { offer };

    // The app's own pipeline has written these images already, perhaps with configuration that they need.
    const held = heldOrigin(plane, app, "held");
    const origin =
      held && has(held.revision) ? held : { source: `${upstream}, finalized in rollout ${id}`, edits: { images } };
    const { release } = await propose(plane, app, origin, upstream);
    const candidate =
      origin === held ? undefined : { ...origin, id: randomBytes(5).toString("hex"), at: Date.now(), mayStart };
    const replaces = open?.status.phase === "open" && !open.spec.rollbackOf;
    const text = [
      `${lead}, so ${app.name} may take ${candidate ? "its images" : "the revision that its guard holds"}:`,
      ...changeList(release.changes),
      open && openNote(open, replaces),
    ];
    const button = startButton(
      app,
      replaces,
      candidate ? { candidate: candidate.id } : { revision: release.fingerprint },
    );
    return {
      offer: { ...offer, candidate: candidate?.id },
      candidate,
      notice: { kind: "decision", text: text.filter(Boolean).join("\n"), offer: [button] },
    };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return {
      notice: {
        kind: "alert",
        text: `${lead}, but ${app.name} cannot be offered its images. ${redactText(error.message)}`,
      },
    };
  }
}

function withdrawal(plane: ControlPlane, { app, upstream, id, images, offered }: About): Outcome {
  const isOffered = shared(images, offered?.images ?? []).length > 0;
  const offer = isOffered ? undefined : offered;
  const lead = `${upstream} has rolled back ${quotedImages(images)} in rollout ${id}`;
  const running = approvedOf(plane, app);
  if (running && shared(images, imagesOf(running)).length > 0) {
    const text = `${lead}, and ${app.name} runs that. Nothing was changed here; \`/rollout rollback\` goes back.`;
    return { offer, notice: { kind: "alert", text } };
  }
  return {
    offer,
    notice: isOffered ? { kind: "decision", text: `${lead}, so the offer to ${app.name} is withdrawn.` } : undefined,
  };
}

/** The rollout can still be held, and brings one of these images. */
function ships(rollout: Rollout, images: string[]): boolean {
  const release = latestRelease(rollout);
  const brought = imagesOutside(imagesOf(release), imagesOf(release.approved));
  return rollout.status.phase === "open" && !rollout.spec.rollbackOf && shared(images, brought).length > 0;
}

function pauseFor(draft: Draft, { upstream, images }: About): Draft {
  const { spec } = draft.rollout;
  // A pause holds no replacement back.
  if (spec.queue[0]?.kind === "replace") Object.assign(spec, { queue: [], path: undefined });
  stop(draft, { code: "UpstreamRolledBack", name: upstream, text: quotedImages(images) });
  return draft;
}
