// The part of Block Kit that the bot uses, with Slack's limits. The numbers are deliberately not shared with the
// bot: the stand-in judges it, and a wrong constant must not be able to agree with itself.
import { z } from "zod";

const chars = (max: number): z.ZodString => z.string().min(1).max(max);
const id = chars(255);

const plainText = z.strictObject({ type: z.literal("plain_text"), text: z.string(), emoji: z.boolean().optional() });
const mrkdwn = z.strictObject({ type: z.literal("mrkdwn"), text: z.string(), verbatim: z.boolean().optional() });
export type Text = z.infer<typeof plainText> | z.infer<typeof mrkdwn>;

const plain = (max: number): z.ZodType<Text> => plainText.extend({ text: chars(max) });
const text = (max: number): z.ZodType<Text> =>
  z.discriminatedUnion("type", [plainText.extend({ text: chars(max) }), mrkdwn.extend({ text: chars(max) })]);

const distinct = (ids: (string | undefined)[]): boolean => {
  const given = ids.filter((each) => each !== undefined);
  return new Set(given).size === given.length;
};

const style = z.enum(["primary", "danger"]).optional();
const button = z.strictObject({
  type: z.literal("button"),
  text: plain(75),
  action_id: id.optional(),
  value: chars(2000).optional(),
  url: z.url().max(3000).optional(),
  style,
  accessibility_label: chars(75).optional(),
  confirm: z
    .strictObject({ title: plain(100), text: text(300), confirm: plain(30), deny: plain(30), style })
    .optional(),
});
export type Button = z.infer<typeof button>;

const option = z.strictObject({ text: plain(75), value: chars(150), description: plain(75).optional() });
const field = {
  action_id: id.optional(),
  placeholder: plain(150).optional(),
  focus_on_load: z.boolean().optional(),
};
const textInput = z.strictObject({
  ...field,
  type: z.literal("plain_text_input"),
  initial_value: z.string().max(3000).optional(),
  multiline: z.boolean().optional(),
  min_length: z.int().min(0).max(3000).optional(),
  max_length: z.int().min(1).max(3000).optional(),
});
const select = z
  .strictObject({
    ...field,
    type: z.literal("static_select"),
    options: z.array(option).min(1).max(100),
    initial_option: option.optional(),
  })
  .refine(
    ({ options, initial_option: initial }) => !initial || options.some((each) => each.value === initial.value),
    "initial_option must be one of the options",
  );

const block_id = id.optional();
const block = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("header"), block_id, text: plain(150) }),
  z.strictObject({ type: z.literal("divider"), block_id }),
  z.strictObject({ type: z.literal("context"), block_id, elements: z.array(text(3000)).min(1).max(10) }),
  z
    .strictObject({
      type: z.literal("section"),
      block_id,
      text: text(3000).optional(),
      fields: z.array(text(2000)).min(1).max(10).optional(),
      accessory: button.optional(),
      expand: z.boolean().optional(),
    })
    .refine((section) => section.text ?? section.fields, "a section needs text or fields"),
  z
    .strictObject({ type: z.literal("actions"), block_id, elements: z.array(button).min(1).max(25) })
    .refine(({ elements }) => distinct(elements.map((each) => each.action_id)), "action_id must be unique in a block"),
  z.strictObject({
    type: z.literal("input"),
    block_id,
    label: plain(2000),
    element: z.discriminatedUnion("type", [textInput, select]),
    hint: plain(2000).optional(),
    optional: z.boolean().optional(),
  }),
]);
export type Block = z.infer<typeof block>;
export type Input = Extract<Block, { type: "input" }>;

const blockList = (max: number): z.ZodType<Block[]> =>
  z
    .array(block)
    .max(max)
    .refine((all) => distinct(all.map((each) => each.block_id)), "block_id must be unique")
    .transform((all) => all.map((each, index) => ({ ...each, block_id: each.block_id ?? `auto-${index}` })));

export const messageBlocks = blockList(50);

export const metadataSchema = z.strictObject({
  event_type: z.string().regex(/^[\w-]{1,255}$/),
  event_payload: z.record(z.string(), z.unknown()),
});

const view = {
  blocks: blockList(100),
  callback_id: z.string().max(255).optional(),
  private_metadata: z.string().max(3000).optional(),
};
export const homeSchema = z.strictObject({ ...view, type: z.literal("home") });
export const modalSchema = z
  .strictObject({
    ...view,
    type: z.literal("modal"),
    title: plain(24),
    submit: plain(24).optional(),
    close: plain(24).optional(),
    clear_on_close: z.boolean().optional(),
  })
  .refine(
    (modal) => modal.submit ?? modal.blocks.every((each) => each.type !== "input"),
    "a modal with inputs needs a submit button",
  );

export type Home = z.infer<typeof homeSchema> & { id: string };
export type Modal = z.infer<typeof modalSchema> & { id: string };

export interface Message {
  channel: string;
  ts: string;
  text: string;
  blocks?: Block[];
  thread_ts?: string;
  /** Set on a reply that was also sent to the channel. */
  subtype?: "thread_broadcast";
  metadata?: z.infer<typeof metadataSchema>;
  /** The only person who sees it, when it is ephemeral. */
  visibleTo?: string;
}
