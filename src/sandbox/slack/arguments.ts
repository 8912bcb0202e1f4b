// Of the arguments in Slack's reference, those that the stand-in takes. Slack would ignore a stray one in silence.
import { type Args, fail, stringOf } from "./workspace.js";

const CONTENT = ["text", "blocks", "metadata", "parse"];
const PAGE = ["cursor", "limit", "oldest", "latest", "inclusive", "include_all_metadata"];

const ARGUMENTS: Record<string, [required: string[], optional?: string[]]> = {
  "chat.postMessage": [["channel"], [...CONTENT, "thread_ts", "reply_broadcast", "unfurl_links", "unfurl_media"]],
  "chat.update": [["channel", "ts"], CONTENT],
  "chat.postEphemeral": [
    ["channel", "user"],
    [...CONTENT, "thread_ts"],
  ],
  "chat.getPermalink": [["channel", "message_ts"]],
  "conversations.history": [["channel"], PAGE],
  "conversations.replies": [["channel", "ts"], PAGE],
  "users.info": [["user"]],
  "usergroups.list": [[], ["include_users", "include_disabled"]],
  "usergroups.users.list": [["usergroup"]],
  "views.open": [["trigger_id", "view"]],
  "views.publish": [["user_id", "view"]],
};

export function checkArguments(method: string, args: Args): void {
  const [required, optional = []] = ARGUMENTS[method] ?? [[]];
  // Slack's own client adds `team_id` to any call.
  const stray = Object.keys(args).find((name) => ![...required, ...optional, "team_id"].includes(name));
  if (stray) fail("invalid_arg_name", `takes no ${stray}`);
  const missing = required.find((name) => args[name] === undefined);
  if (missing) fail("invalid_arguments", `needs ${missing}`);
  if (Buffer.byteLength(stringOf(args.view)) > 250_000) fail("view_too_large", "a view is limited to 250 kB");
}
