// Requests at a steady rate to a member's gateway, and what answered each.
import { Agent, get } from "node:http";
import { text } from "node:stream/consumers";

/** From GATEWAY_PORTS, as in `member1=16441,member2=16442`. Each gateway is on loopback. */
const GATEWAYS: Record<string, number> = Object.fromEntries(
  (process.env.GATEWAY_PORTS?.split(",") ?? []).map((entry) => [entry.split("=")[0], Number(entry.split("=")[1])]),
);

export interface Reply {
  sentAt: number;
  /** 0 where none came. */
  status: number;
  /** Of the image of the pod that answered. */
  tag?: string;
}

export interface LoadOptions {
  path?: string;
  headers?: Record<string, string>;
  perSecond?: number;
}

/** Requests are sent by the clock, so a slow answer does not hold the next one up. */
export function startLoad(member: string, host: string, { path = "/", headers, perSecond = 100 }: LoadOptions = {}) {
  const port = GATEWAYS[member];
  if (!port) throw new Error(`GATEWAY_PORTS names no gateway of ${member}: see docs/development.md`);
  const agent = new Agent({ keepAlive: true });
  const replies: Reply[] = [];
  const pending = new Set<Promise<unknown>>();

  function send() {
    const sentAt = Date.now();
    const reply = new Promise<Reply>((resolve, reject) => {
      const options = {
        host: "127.0.0.1",
        port,
        path,
        agent,
        headers: { ...headers, host },
        signal: AbortSignal.timeout(10_000),
      };
      get(options, (response) => {
        const tagIn = (body: string) => /"version":"[^:"]+:([^ "]+)/.exec(body)?.[1];
        text(response).then((body) => resolve({ sentAt, status: response.statusCode!, tag: tagIn(body) }), reject);
      }).on("error", reject);
    })
      .catch(() => ({ sentAt, status: 0 }))
      .then((each) => (replies.push(each), pending.delete(reply)));
    pending.add(reply);
  }

  const began = Date.now();
  let sent = 0;
  const timer = setInterval(() => {
    for (; sent < ((Date.now() - began) * perSecond) / 1000; sent++) send();
  }, 10);

  return {
    replies,
    /** By second, so that a report can be read. */
    failed: () => [
      ...new Set(
        replies
          .filter(({ status }) => status !== 200)
          .map(({ sentAt, status }) => `${status} at ${new Date(sentAt).toISOString().slice(11, 19)}`),
      ),
    ],
    /** Of the next requests, the percentage that each tag answers. */
    async shares(requests = 200) {
      const since = Date.now();
      const later = () => replies.filter(({ sentAt }) => sentAt > since);
      while (later().length < requests) await new Promise((resolve) => setTimeout(resolve, 50));
      const counts: Record<string, number> = {};
      for (const { tag = "none" } of later().slice(0, requests)) counts[tag] = (counts[tag] ?? 0) + 1;
      return Object.fromEntries(Object.entries(counts).map(([tag, count]) => [tag, (100 * count) / requests]));
    },
    async stop() {
      clearInterval(timer);
      await Promise.all(pending);
      agent.destroy();
    },
  };
}

export type Load = ReturnType<typeof startLoad>;
