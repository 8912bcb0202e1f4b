// Hands what people do in Slack to the commands, and their replies back.
import type { App as Bolt, BlockButtonAction } from "@slack/bolt";
import type { WebClient } from "@slack/web-api";
import type { Context, Directory, Request } from "../commands/context.js";
import { dispatch } from "../commands/dispatch.js";
import { commandOfClick, readForm, requirePending } from "../commands/parse/click.js";
import { type Command, COMMAND_LIMITS, parseCommand } from "../commands/parse/command.js";
import { asRecorded } from "../commands/parse/text.js";
import type { Reply } from "../commands/reply.js";
import type { Services } from "../services.js";
import { tellPrivately } from "./client.js";
import type { Homes } from "./home.js";
import { form, FORM_ID } from "./views/form.js";
import { replyMessage } from "./views/reply.js";

/** Slack waits 3 s for the answer to a form. A refusal that takes longer comes as a private message. */
const FORM_PATIENCE_MS = 2000;

export function listen(bolt: Bolt, services: Services, slack: WebClient, directory: Directory, homes: Homes): void {
  /** `replaces`: the reply takes the place of the private message that was clicked. */
  async function handle(
    request: Request,
    trigger: string,
    read: (context: Context) => Command | Promise<Command>,
    replaces = false,
    showsItself?: (reply: Reply) => Promise<boolean>,
  ): Promise<void> {
    const context = { ...services, directory, request };
    let reply: Reply = await dispatch(context, () => read(context));
    if (await showsItself?.(reply)) return;
    if (reply.kind === "form") {
      const opened = await slack.views.open({ trigger_id: trigger, view: form(reply) }).then(Boolean, () => false);
      if (opened) return;
      reply = {
        kind: "refusal",
        text:
          reply.apps.length > 0
            ? "This channel has several apps. Name one with `--app`."
            : "The bot knows of no new release. Name one with `--tag`, `--image` or `--env`.",
      };
    }
    if (reply.kind === "none") return;
    await tellPrivately(slack, request, replyMessage(reply), replaces && reply.kind !== "refusal");
  }

  bolt.command(
    /^\//,
    async ({
      ack,
      context: { retryNum },
      command: { text, user_id: user, channel_id: channel, trigger_id: id, response_url: responseUrl },
    }) => {
      await ack();
      const typed = asRecorded(text.slice(0, COMMAND_LIMITS.length));
      const act = `typed \`${`/rollout ${typed}`.trim()}\``;
      const request = { user, channel, id, responseUrl, line: typed, act, isRedelivery: Boolean(retryNum) };
      await handle(request, id, () => parseCommand(text));
    },
  );

  bolt.action<BlockButtonAction>(/./, async ({ ack, body, action, context: { retryNum } }) => {
    await ack();
    const { user, channel, trigger_id: id, response_url: responseUrl, container } = body;
    const act = `clicked ${action.text.text}`;
    const request = {
      user: user.id,
      channel: channel?.id ?? "",
      id,
      responseUrl,
      act,
      isRedelivery: Boolean(retryNum),
    };
    await handle(
      request,
      id,
      (context) => commandOfClick(context, action.action_id, action.value),
      container.is_ephemeral === true,
    );
  });

  bolt.view(FORM_ID, async ({ ack, body, view, context: { retryNum } }) => {
    const fields = Object.entries(view.state.values).map(([name, { [name]: input }]) => [
      name,
      input?.selected_option?.value ?? input?.value ?? undefined,
    ]);
    const filled = readForm(Object.fromEntries(fields) as Record<string, string | undefined>);
    if ("errors" in filled) return ack({ response_action: "errors", errors: filled.errors });
    const pending = await requirePending(services, view.private_metadata).catch((error: Error) => error);
    if (pending instanceof Error)
      return ack({ response_action: "errors", errors: { [String(fields[0]?.[0])]: pending.message } });
    const { command, channel, act, responseUrl } = pending;
    // A form that was refused may be sent again, so its own id would count as a redelivery.
    const trigger = "trigger_id" in body ? body.trigger_id : view.id;
    const request = {
      user: body.user.id,
      channel,
      id: trigger,
      responseUrl,
      act: `${act} and filled in \`${filled.told}\``,
      isRedelivery: Boolean(retryNum),
    };
    let acking: Promise<void> | undefined;
    const patience = setTimeout(() => void (acking = ack()).catch(() => {}), FORM_PATIENCE_MS);
    const underItsField = async (reply: Reply): Promise<boolean> => {
      clearTimeout(patience);
      const candidates = [
        reply.kind === "refusal" && reply.field,
        ...["image", "tag", "env"].filter((name) => name in filled.options),
        fields[0]?.[0],
      ];
      const field = candidates.find((name) => fields.some(([known]) => known === name));
      if (acking || reply.kind !== "refusal" || !field) return (acking ?? ack()).then(() => false);
      await ack({ response_action: "errors", errors: { [field]: reply.text.replaceAll("`", "") } });
      return true;
    };
    const read = (): Command => ({ ...command, options: { ...command.options, ...filled.options } });
    await handle(request, trigger, read, false, underItsField);
  });

  bolt.event("app_home_opened", async ({ event: { tab, user } }) => {
    if (tab === "home") await homes.open(user);
  });
}
