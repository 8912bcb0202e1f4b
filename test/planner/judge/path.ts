// What an app's `steps` allow, read from their text: how far one command reaches, and what has to soak on the way.
import { type Command, parseCommand } from "../../../src/commands/parse/command.js";
import type { PathStep } from "../../../src/planner/model/spec.js";
import type { World } from "../model/world.js";
import { Violation } from "./allowances.js";

function isOf({ kind, to, clusters }: PathStep, { verb, percentages, clusters: terms }: Command) {
  if (verb !== (kind === "promote" ? "rolling" : kind)) return false;
  if (to.kind === "wave" && !percentages.includes(to.percent)) return false;
  return verb === "finalize" || terms[0] === "all" || terms.join() === clusters.join();
}

export class Path {
  /** The steps that have been queued, by id. */
  private readonly queued = new Set<number>();

  constructor(private readonly world: World) {}

  /** Also after an abort in some clusters, which leaves what is queued as if it had been typed. */
  begin() {
    this.queued.clear();
  }

  /** A `start` or a click has queued those steps of the path whose ids are above `lastStep`. */
  wentOn(path: PathStep[], lastStep: number) {
    const { setup, judge, members } = this.world;
    const { ledger, reached } = judge;
    const lines = setup.steps!.map((line) => parseCommand(line));
    const places = path.map((step) => lines.findIndex((line) => isOf(step, line)));
    let isFirst = true;
    for (const [index, { id = 0, kind, to, clusters }] of path.entries()) {
      if (id <= lastStep) continue;
      const place = places[index];
      if (place < 0) throw new Violation("as asked", undefined, "has a step that the app does not");
      const after = lines[places[index - 1] === place ? place : place - 1]?.options.wait;
      if (!isFirst && after === undefined) throw new Violation("as asked", undefined, "goes past a click");
      if (isFirst && index > 0) reached.add("step on a click");
      isFirst = false;
      const soaks = { wait: lines[place].options.wait, after, unasked: after !== undefined };
      Object.assign(ledger.asks.get(id)!, soaks, { together: false });
      ledger.allow(kind === "finalize" ? members.map(({ name }) => name) : clusters, to);
      ledger.wantsFinalize ||= kind === "finalize";
      this.queued.add(id);
    }
  }

  /** From now on, none of the steps has anybody behind it. */
  takenOver(queue: { id: number }[]) {
    const { ledger, reached } = this.world.judge;
    if (queue.some(({ id }) => this.queued.has(id))) reached.add("steps taken over");
    for (const id of this.queued) ledger.asks.delete(id);
    this.queued.clear();
  }

  /** The planner has taken the release further with this step. */
  took(id: number, finalizes: boolean) {
    const { ledger, reached } = this.world.judge;
    if (!this.queued.has(id)) return;
    if (ledger.asks.get(id)?.after) reached.add("step after a soak");
    if (finalizes) reached.add("finalized by its steps");
  }
}
