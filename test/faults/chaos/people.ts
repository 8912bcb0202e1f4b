// The requests of one channel. Each comes from another user, which ties it to its answer and its audit entry.
import type { Delivered } from "../../../src/sandbox/slack/people.js";
import { until, within } from "./waiting.js";

/** A command is lost if its replica dies with it, so a person types it again. */
const RETYPE_MS = 2000;
/** A user asks again only when nothing can come of the last request any more. */
const REST_MS = 60_000;

export interface Request {
  user: string;
  at: number;
  /** When the same user asked again. */
  until: number;
  wasRedelivered?: boolean;
}

export class People {
  readonly requests: Request[] = [];
  private latest?: { request: Request; sent: Delivered };

  constructor(private readonly users: string[]) {}

  next() {
    const { requests, users } = this;
    const [at, earlier] = [Date.now(), requests[requests.length - users.length]];
    if (earlier && at - earlier.at < REST_MS) throw new Error("A channel needed more requests than it has users");
    if (earlier) earlier.until = at;
    const request: Request = { user: users[requests.length % users.length]!, at, until: Infinity };
    requests.push(request);
    return request;
  }

  insist<T>(what: string, send: (user: string) => Promise<Delivered>, look: () => T | Promise<T>) {
    let isFirst = true;
    return until(what, async () => {
      const early = !isFirst && (await look());
      if (early) return early;
      isFirst = false;
      const request = this.next();
      const sent = await send(request.user).catch(() => undefined);
      this.latest = sent && { request, sent };
      return within(RETYPE_MS, look);
    });
  }

  async redeliver() {
    const { latest } = this;
    this.latest = undefined;
    if (!latest) return false;
    latest.request.wasRedelivered = true;
    return latest.sent.redeliver().then(Boolean, () => false);
  }
}
