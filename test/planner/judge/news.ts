// What has happened to a cluster that the bot cannot have answered yet. It is forgotten once nothing is in flight.
import type { Member } from "../model/member.js";

export interface News {
  sizes: number[];
  lostPods: number;
  /** Pods are moving by someone else's hand. */
  meddled: boolean;
}

export class Newsroom extends Map<Member, News> {
  of(member: Member) {
    const news = this.get(member) ?? { sizes: [member.size], lostPods: 0, meddled: false };
    this.set(member, news);
    return news;
  }

  caughtUp() {
    for (const member of this.keys()) if (member.cutAt === undefined) this.delete(member);
  }
}
