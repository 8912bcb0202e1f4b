import { randomUUID } from "node:crypto";
import { z } from "zod";
import { type Home, type Message, messageBlocks, metadataSchema, type Modal } from "./blocks.js";
import { mentionsOf } from "./read.js";

export const TEAM_ID = "T0SANDBOX";
export const APP_ID = "A0SANDBOX";
export const BOT = { user_id: "U0ROLLOUTBOT", bot_id: "B0ROLLOUTBOT" };
export const ACK_MS = 3000;

export interface User {
  id: string;
  name: string;
  /** Another organisation's id, for someone in a shared channel. */
  teamId?: string;
  guest?: boolean;
  tz?: string;
}

export interface Channel {
  id: string;
  name: string;
  botIsMember: boolean;
  private?: boolean;
}

export interface Directory {
  users: User[];
  channels: Channel[];
  /** Members by group id. Read at every call, so a test may change it. */
  userGroups?: Record<string, string[]>;
}

export type Args = Record<string, unknown>;
export type Content = Pick<Message, "text" | "blocks" | "metadata">;

/** Becomes `{ ok: false, error: code }`. One with a `violation` can only be the app's own mistake. */
export class SlackError extends Error {
  constructor(
    readonly code: string,
    readonly violation?: string,
  ) {
    super(code);
  }
}

export function fail(code: string, violation?: string): never {
  throw new SlackError(code, violation);
}

/** Validates an argument, which form encoding delivers as a JSON string. */
export function check<T>(schema: z.ZodType<T>, value: unknown, code: string): T {
  let parsed = value;
  try {
    if (typeof value === "string") parsed = JSON.parse(value);
  } catch {
    fail(code, "not JSON");
  }
  const result = schema.safeParse(parsed);
  return result.success ? result.data : fail(code, z.prettifyError(result.error));
}

export const stringOf = (value: unknown): string => (typeof value === "string" ? value : "");
export const isTrue = (value: unknown): boolean => value === true || value === "true" || value === "1";

export function contentOf(args: Args): Content {
  const content: Content = { text: stringOf(args.text).slice(0, 40_000) };
  if (args.blocks !== undefined) content.blocks = check(messageBlocks, args.blocks, "invalid_blocks");
  if (JSON.stringify(content.blocks ?? []).length > 11_000)
    fail("msg_blocks_too_long", "a message's blocks are refused from about 11,000 characters");
  if (args.metadata !== undefined) content.metadata = check(metadataSchema, args.metadata, "invalid_metadata_schema");
  if (!content.text && !content.blocks?.length) fail("no_text", "a message needs text or blocks");
  return content;
}

/** Everything that the stand-in remembers. */
export class Workspace {
  /** Oldest first: messages, replies and ephemerals alike. */
  messages: Message[] = [];
  readonly modals = new Map<string, Modal>();
  readonly homes = new Map<string, Home>();
  readonly archived = new Set<string>();
  readonly triggers = new Map<string, { user: string; expires: number; used?: boolean }>();
  readonly responseUrls = new Map<
    string,
    { user: string; channel: string; source?: Message; expires: number; uses: number }
  >();
  readonly violations: string[] = [];
  readonly pings: { target: string; channel: string; ts: string }[] = [];
  readonly listeners = new Set<() => void>();
  private lastMicros = 0;

  constructor(readonly directory: Directory) {}

  changed(): void {
    for (const listener of this.listeners) listener();
  }

  user(id: unknown): User {
    return this.directory.users.find((user) => user.id === id) ?? fail("user_not_found");
  }

  channel(id: unknown): Channel {
    return this.directory.channels.find((channel) => channel.id === id) ?? fail("channel_not_found");
  }

  /** A message that the Web API can reach, which an ephemeral is not. */
  find(channel: string, ts: unknown): Message | undefined {
    return this.messages.find((each) => each.ts === ts && each.channel === channel && !each.visibleTo);
  }

  /** What the channel itself shows: top-level messages and broadcast replies. */
  timeline(channel: string): Message[] {
    return this.messages.filter(
      (each) => each.channel === channel && !each.visibleTo && (!each.thread_ts || each.subtype),
    );
  }

  replies(channel: string, ts: string): Message[] {
    return this.messages.filter((each) => each.channel === channel && each.thread_ts === ts && !each.visibleTo);
  }

  timestamp(): string {
    this.lastMicros = Math.max(this.lastMicros + 1, Date.now() * 1000);
    return String(this.lastMicros).replace(/\d{6}$/, ".$&");
  }

  post(draft: Omit<Message, "ts">): Message {
    const message = { ...draft, ts: this.timestamp() };
    this.messages.push(message);
    if (!message.visibleTo) {
      for (const target of mentionsOf(message)) this.pings.push({ target, channel: message.channel, ts: message.ts });
    }
    this.changed();
    return message;
  }

  edit(message: Message, content: Content): void {
    delete message.blocks;
    Object.assign(message, content);
    this.changed();
  }

  remove(channel: string, ts: string): void {
    this.messages = this.messages.filter((each) => each.ts !== ts || each.channel !== channel);
    this.changed();
  }

  show<View extends Modal | Home>(views: Map<string, View>, user: string, view: View | undefined): void {
    if (view) views.set(user, view);
    else views.delete(user);
    this.changed();
  }

  newTrigger(user: string): string {
    const id = `${this.timestamp()}.${randomUUID()}`;
    this.triggers.set(id, { user, expires: Date.now() + ACK_MS });
    return id;
  }

  newResponsePath(user: string, channel: string, source?: Message): string {
    const path = `/respond/${randomUUID()}`;
    this.responseUrls.set(path, { user, channel, source, expires: Date.now() + 30 * 60_000, uses: 0 });
    return path;
  }
}
