import { randomUUID } from "node:crypto";
import { type Home, type Message, type Modal, modalSchema } from "./blocks.js";
import { type Delivery, type Envelope, envelope } from "./delivery.js";
import { fillIn } from "./form.js";
import { onTheWire } from "./methods.js";
import { buttonsIn, buttonsOf } from "./read.js";
import { APP_ID, type Args, check, contentOf, SlackError, TEAM_ID, type Workspace } from "./workspace.js";

export interface Delivered {
  ackMs: number;
  /** Sends the very same payload again, as Slack may. */
  redeliver(): Promise<Delivered>;
}

export interface Submitted extends Delivered {
  /** By block id. Absent when the form was accepted. */
  errors?: Record<string, string>;
}

/** A button's label, or its place among the buttons where labels repeat. */
export type ButtonChoice = string | RegExp | number;

const escape = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** What people do in Slack, turned into the payloads that Slack sends for it. */
export class People {
  constructor(
    private readonly workspace: Workspace,
    private readonly delivery: Delivery,
    private readonly origin: string,
  ) {}

  async command(userId: string, channelId: string, text: string): Promise<Delivered> {
    const { workspace } = this;
    const user = workspace.user(userId);
    const channel = workspace.channel(channelId);
    if ((user.teamId ?? TEAM_ID) !== TEAM_ID) throw new Error("/rollout is not a command in their organisation");
    const payload = {
      command: "/rollout",
      text: escape(text.replace(/^\/rollout(\s+|$)/, "")),
      api_app_id: APP_ID,
      team_id: TEAM_ID,
      team_domain: "sandbox",
      channel_id: channel.id,
      channel_name: channel.name,
      user_id: user.id,
      user_name: user.name,
      is_enterprise_install: "false",
      response_url: this.origin + workspace.newResponsePath(user.id, channel.id),
      trigger_id: workspace.newTrigger(user.id),
    };
    return this.deliver(envelope("slash_commands", payload), (ack) => {
      if (!ack.text && !ack.blocks) return;
      const visibleTo = ack.response_type === "in_channel" ? undefined : user.id;
      workspace.post({ channel: channel.id, visibleTo, ...contentOf(ack) });
    });
  }

  async click(user: string, surface: Message | Home | Modal | undefined, choice: ButtonChoice): Promise<Delivered> {
    const found = (surface?.blocks ?? [])
      .flatMap((block) => buttonsIn(block).map((button) => ({ ...button, block_id: block.block_id })))
      .find(({ text: { text } }, index) =>
        choice instanceof RegExp ? text.search(choice) >= 0 : choice === text || choice === index,
      );
    if (!surface || !found) throw new Error(`No button ${String(choice)} among [${buttonsOf(surface).join(", ")}]`);
    const { confirm: _confirm, url: _url, ...action } = found;
    const payload = {
      ...this.interaction("block_actions", user),
      ...("ts" in surface
        ? this.inMessage(user, surface)
        : { container: { type: "view", view_id: surface.id }, view: { ...surface, state: { values: {} } } }),
      actions: [{ action_id: "auto", ...action, action_ts: this.workspace.timestamp() }],
    };
    return this.deliver(envelope("interactive", payload));
  }

  async submit(user: string, given: Record<string, string> = {}): Promise<Submitted> {
    const { workspace } = this;
    const modal = workspace.modals.get(user);
    if (!modal?.submit) throw new Error(`${user} has no form to submit`);
    const { values, errors: unsent } = fillIn(modal, given);
    if (Object.keys(unsent).length > 0) {
      return { errors: unsent, ackMs: 0, redeliver: () => Promise.reject(new Error("The form was never sent")) };
    }
    const payload = { ...this.interaction("view_submission", user), view: { ...modal, state: { values } } };
    let errors: Submitted["errors"];
    const delivered = await this.deliver(envelope("interactive", payload), (ack) => {
      if (ack.response_action === "errors") {
        errors = ack.errors as Record<string, string>;
        const stray = Object.keys(errors).find((id) => !(id in values));
        if (stray) throw new SlackError("invalid_errors", `the form has no input "${stray}"`);
      } else if (ack.response_action === "update" || ack.response_action === "push") {
        workspace.show(workspace.modals, user, { ...check(modalSchema, ack.view, "invalid_arguments"), id: modal.id });
      } else if (workspace.modals.get(user)?.id === modal.id) {
        workspace.show(workspace.modals, user, undefined);
      }
    });
    return { ...delivered, errors };
  }

  async openHome(userId: string): Promise<Delivered> {
    const user = this.workspace.user(userId).id;
    const event = {
      type: "app_home_opened",
      user,
      channel: `D${user}`,
      tab: "home",
      event_ts: this.workspace.timestamp(),
    };
    const ids = { team_id: TEAM_ID, api_app_id: APP_ID, event_id: `Ev${randomUUID()}` };
    return this.deliver(envelope("events_api", { type: "event_callback", ...ids, event }));
  }

  private interaction(type: string, userId: string): Args {
    const { id, name, teamId = TEAM_ID } = this.workspace.user(userId);
    return {
      type,
      api_app_id: APP_ID,
      team: { id: TEAM_ID, domain: "sandbox" },
      user: { id, name, username: name, team_id: teamId },
      is_enterprise_install: false,
      trigger_id: this.workspace.newTrigger(id),
    };
  }

  private inMessage(user: string, message: Message): Args {
    if (message.visibleTo && message.visibleTo !== user) throw new Error(`${user} cannot see that message`);
    const { id, name } = this.workspace.channel(message.channel);
    return {
      container: { type: "message", message_ts: message.ts, channel_id: id, is_ephemeral: !!message.visibleTo },
      channel: { id, name },
      // Slack does not store an ephemeral, so a click on one comes without it.
      message: message.visibleTo ? undefined : onTheWire(message),
      response_url: this.origin + this.workspace.newResponsePath(user, id, message),
    };
  }

  private async deliver(sent: Envelope, onAck?: (body: Args) => void): Promise<Delivered> {
    const start = performance.now();
    const body = await this.delivery.send(sent);
    const ackMs = performance.now() - start;
    try {
      onAck?.(body);
    } catch (error) {
      if (!(error instanceof SlackError)) throw error;
      this.workspace.violations.push(`acknowledgement: ${error.code}: ${error.violation}`);
    }
    return { ackMs, redeliver: () => this.deliver({ ...sent, retry_attempt: sent.retry_attempt + 1 }, onAck) };
  }
}
