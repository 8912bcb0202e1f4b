import type { Block, Button, Home, Message, Modal, Text } from "./blocks.js";

type Surface = Message | Modal | Home;

function textsIn(block: Block): (Text | undefined)[] {
  switch (block.type) {
    case "header":
      return [block.text];
    case "section":
      return [block.text, ...(block.fields ?? [])];
    case "context":
      return block.elements;
    case "input":
      return [block.label, block.hint];
    default:
      return [];
  }
}

const textsOf = (surface: Surface): Text[] => (surface.blocks ?? []).flatMap(textsIn).filter((text) => !!text);

/** What a person reads, as raw mrkdwn without the buttons. A message's `text` shows only when it has no blocks. */
export function textOf(surface: Surface | undefined): string {
  if (!surface) return "";
  if ("ts" in surface && !surface.blocks?.length) return surface.text;
  return [...("title" in surface ? [surface.title] : []), ...textsOf(surface)].map(({ text }) => text).join("\n");
}

export function buttonsIn(block: Block): Button[] {
  if (block.type === "actions") return block.elements;
  return block.type === "section" && block.accessory ? [block.accessory] : [];
}

/** The labels of the buttons, in order. */
export function buttonsOf(surface: Surface | undefined): string[] {
  return (surface?.blocks ?? []).flatMap(buttonsIn).map((button) => button.text.text);
}

/** Whom a message notifies: `channel`, `here`, `everyone`, or the id of a user or user group. */
export function mentionsOf(message: Message): string[] {
  const texts: Text[] = [{ type: "mrkdwn", text: message.text, verbatim: true }, ...textsOf(message)];
  const found = texts.flatMap((each) => {
    if (each.type !== "mrkdwn") return [];
    const tokens = each.text.matchAll(/<(?:@|!subteam\^|!(?=channel|here|everyone))(\w+)(?:\|[^>]*)?>/g);
    // Unless told to take text verbatim, Slack turns a bare @here into a mention too.
    const bare = each.verbatim ? [] : each.text.matchAll(/(?<!\w)@(channel|here|everyone)\b/g);
    return [...tokens, ...bare].flatMap((match) => match[1] ?? []);
  });
  return [...new Set(found)];
}
