// A rollout's record is on each of its policies, so a release that could not be recorded is refused before it starts.
import { Refusal } from "../../common/refusal.js";
import type { App } from "../../config/schema.js";
import { pack } from "../../karmada/packing.js";
import type { Release } from "../../planner/model/release.js";

/** Of the 256 KiB that an object's annotations share. The rest is for the state of the clusters. */
const LARGEST_RELEASE = 200 * 1024;

/** `releases` are those that the record would hold. A rollback is never held to this. */
export function requireFits(app: App, releases: Release[]): void {
  const size = pack(releases).length;
  if (size <= LARGEST_RELEASE) return;
  const kib = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;
  const advice =
    releases.length > 1 ? "End the open rollout first" : "Move large files out of its ConfigMaps, or split the app";
  throw new Refusal(
    "limit",
    `This release of ${app.name} and the version before it take ${kib(size)} compressed, and a policy in Karmada can hold ${kib(LARGEST_RELEASE)} of that. ${advice}. Nothing was changed.`,
  );
}
