import { randomUUID } from "node:crypto";
import { homeSchema, type Message, modalSchema } from "./blocks.js";
import {
  APP_ID,
  type Args,
  BOT,
  type Channel,
  check,
  contentOf,
  fail,
  isTrue,
  stringOf,
  TEAM_ID,
  type Workspace,
} from "./workspace.js";

interface Call {
  args: Args;
  workspace: Workspace;
  origin: string;
  /** Fails the call unless the scope was granted. */
  need(this: void, scope: string): void;
}

const family = (channel: Channel): string => (channel.private ? "groups" : "channels");
const newViewId = (): string => `V${randomUUID().slice(0, 8).toUpperCase()}`;

/** Slack's reference gives each method its own words for a channel that the bot is not in, or that is archived. */
function joined({ workspace, args }: Call, outside: string): Channel {
  const channel = workspace.channel(args.channel);
  return channel.botIsMember ? channel : fail(channel.private ? "channel_not_found" : outside);
}

function writable(call: Call, outside = "not_in_channel", archived = "is_archived"): string {
  call.need("chat:write");
  const { id } = joined(call, outside);
  return call.workspace.archived.has(id) ? fail(archived) : id;
}

function readable(call: Call, outside = "not_in_channel"): string {
  const channel = joined(call, outside);
  call.need(`${family(channel)}:history`);
  return channel.id;
}

/** A message as Slack sends it. Its metadata's payload is left out unless asked for. */
export function onTheWire(message: Message, withPayload = true): Args {
  const { channel: _channel, visibleTo: _visibleTo, metadata, ...rest } = message;
  return {
    ...rest,
    type: "message",
    user: BOT.user_id,
    bot_id: BOT.bot_id,
    app_id: APP_ID,
    metadata: metadata && (withPayload ? metadata : { event_type: metadata.event_type }),
  };
}

function page(messages: Message[], args: Args): Args {
  const start = Number(args.cursor ?? 0);
  if (!Number.isInteger(start)) fail("invalid_cursor");
  const end = start + Math.min(Number(args.limit) || 100, 999);
  const more = end < messages.length;
  return {
    messages: messages.slice(start, end).map((each) => onTheWire(each, isTrue(args.include_all_metadata))),
    has_more: more,
    response_metadata: { next_cursor: more ? String(end) : "" },
  };
}

function inRange(messages: Message[], args: Args): Message[] {
  const [oldest, latest] = [Number(args.oldest ?? 0), Number(args.latest ?? Infinity)];
  if (!(oldest >= 0)) fail("invalid_ts_oldest", "not a timestamp");
  if (!(latest >= 0)) fail("invalid_ts_latest", "not a timestamp");
  return messages.filter(({ ts }) =>
    isTrue(args.inclusive) ? +ts >= oldest && +ts <= latest : +ts > oldest && +ts < latest,
  );
}

export const METHODS: Record<string, (call: Call) => Args> = {
  "apps.connections.open": ({ origin }) => ({ url: `${origin.replace("http", "ws")}/link` }),

  "auth.test": ({ origin }) => ({ url: `${origin}/`, team: "Sandbox", user: "rollout", team_id: TEAM_ID, ...BOT }),

  "chat.postMessage"(call) {
    const { args, workspace } = call;
    const channel = writable(call);
    const draft: Omit<Message, "ts"> = { channel, ...contentOf(args) };
    // Slack does not refuse a reply to a message that is gone: it lands in the channel.
    const parent = workspace.find(channel, args.thread_ts);
    if (parent) draft.thread_ts = parent.thread_ts ?? parent.ts;
    if (parent && isTrue(args.reply_broadcast)) draft.subtype = "thread_broadcast";
    const message = workspace.post(draft);
    return { channel, ts: message.ts, message: onTheWire(message) };
  },

  "chat.update"(call) {
    const { args, workspace } = call;
    const channel = writable(call, "channel_not_found", "is_inactive");
    const message = workspace.find(channel, args.ts) ?? fail("message_not_found");
    const content = contentOf(args);
    if (content.text.length > 4000) fail("msg_too_long", "an update's text is limited to 4,000 characters");
    workspace.edit(message, content);
    return { channel, ts: message.ts, text: message.text, message: onTheWire(message) };
  },

  "chat.postEphemeral"(call) {
    const { args, workspace } = call;
    const message = workspace.post({
      channel: writable(call),
      visibleTo: workspace.directory.users.find(({ id }) => id === args.user)?.id ?? fail("user_not_in_channel"),
      thread_ts: stringOf(args.thread_ts) || undefined,
      ...contentOf(args),
    });
    return { message_ts: message.ts };
  },

  "chat.getPermalink"({ args, workspace, origin }) {
    const channel = workspace.channel(args.channel).id;
    const { ts } = workspace.find(channel, args.message_ts) ?? fail("message_not_found");
    return { channel, permalink: `${origin}/archives/${channel}/p${ts.replace(".", "")}` };
  },

  "conversations.history": (call) =>
    page(inRange(call.workspace.timeline(readable(call)), call.args).reverse(), call.args),

  "conversations.replies"(call) {
    const { args, workspace } = call;
    const channel = readable(call, "channel_not_found");
    const parent = workspace.find(channel, args.ts) ?? fail("thread_not_found");
    // The parent comes first whatever the range.
    return page([parent, ...inRange(workspace.replies(channel, parent.ts), args)], args);
  },

  "users.info"({ args, workspace, need }) {
    need("users:read");
    const { id, name, teamId = TEAM_ID, guest = false, tz = "Etc/UTC" } = workspace.user(args.user);
    const standing = { is_restricted: guest, is_ultra_restricted: false, is_stranger: teamId !== TEAM_ID };
    return { user: { id, name, real_name: name, tz, team_id: teamId, deleted: false, is_bot: false, ...standing } };
  },

  "usergroups.list"({ args, workspace, need }) {
    need("usergroups:read");
    const groups = Object.entries(workspace.directory.userGroups ?? {});
    return {
      usergroups: groups.map(([id, users]) => ({ id, date_delete: 0, ...(isTrue(args.include_users) && { users }) })),
    };
  },

  "usergroups.users.list"({ args, workspace, need }) {
    need("usergroups:read");
    return { users: workspace.directory.userGroups?.[stringOf(args.usergroup)] ?? fail("no_such_subteam") };
  },

  "views.open"({ args, workspace }) {
    const view = { ...check(modalSchema, args.view, "invalid_arguments"), id: newViewId() };
    const trigger = workspace.triggers.get(stringOf(args.trigger_id)) ?? fail("invalid_trigger_id", "never issued");
    if (trigger.used) fail("exchanged_trigger_id");
    if (Date.now() > trigger.expires) fail("expired_trigger_id", "a trigger_id lasts 3 s");
    trigger.used = true;
    workspace.show(workspace.modals, trigger.user, view);
    return { view };
  },

  "views.publish"({ args, workspace }) {
    const user = workspace.user(args.user_id).id;
    const view = {
      ...check(homeSchema, args.view, "invalid_arguments"),
      id: workspace.homes.get(user)?.id ?? newViewId(),
    };
    workspace.show(workspace.homes, user, view);
    return { view };
  },
};

/** A post to a `response_url`. It needs no token, and works where the bot is no member. */
export function respond(workspace: Workspace, path: string, args: Args): void {
  const target = workspace.responseUrls.get(path) ?? fail("invalid_url", "never issued");
  if (Date.now() > target.expires) fail("expired_url", "a response_url lasts 30 minutes");
  if (++target.uses > 5) fail("used_url", "a response_url takes 5 posts");
  const { user, channel, source } = target;
  if (source && isTrue(args.delete_original)) return workspace.remove(channel, source.ts);
  const content = contentOf(args);
  // After a click, an answer that does not say `replace_original: false` overwrites the clicked message.
  if (source && isTrue(args.replace_original ?? true)) {
    const original = workspace.messages.find((each) => each.ts === source.ts);
    return workspace.edit(original ?? fail("message_not_found"), content);
  }
  workspace.post({ channel, visibleTo: args.response_type === "in_channel" ? undefined : user, ...content });
}
