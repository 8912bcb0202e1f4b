import type { Block, Button, Home, Input, Message, Modal } from "../slack/blocks.js";
import { confirmed } from "./confirm.js";
import { el } from "./dom.js";
import { drawText, link } from "./mrkdwn.js";
import { act } from "./session.js";

type Surface = Message | Home | Modal;

function buttonsIn(block: Block): Button[] {
  if (block.type === "actions") return block.elements;
  return block.type === "section" && block.accessory ? [block.accessory] : [];
}

function drawButton(button: Button, surface: Surface): HTMLElement {
  const className = `button ${button.style ?? ""}`;
  const element = button.url
    ? link(button.url, button.text.text, className)
    : el("button", { className, type: "button" }, ...drawText(button.text));
  const click = async (): Promise<void> => {
    if (button.confirm && !(await confirmed(button.confirm))) return;
    await act({ type: "click", surface, button: (surface.blocks ?? []).flatMap(buttonsIn).indexOf(button) });
  };
  element.addEventListener("click", () => void click());
  return element;
}

function drawControl({ element, block_id: name }: Input): HTMLElement {
  const placeholder = element.placeholder?.text ?? "";
  if (element.type === "plain_text_input") {
    const properties = { name, placeholder, value: element.initial_value ?? "", spellcheck: false };
    return element.multiline ? el("textarea", properties) : el("input", properties);
  }
  const options = element.options.map(({ text, value }) =>
    el("option", { value, selected: value === element.initial_option?.value }, ...drawText(text)),
  );
  return el("select", { name }, el("option", { value: "" }, placeholder || "Select an item"), ...options);
}

function drawBlock(block: Block, surface: Surface): HTMLElement {
  const buttons = buttonsIn(block).map((button) => drawButton(button, surface));
  switch (block.type) {
    case "header":
      return el("h3", "header", ...drawText(block.text));
    case "divider":
      return el("hr");
    case "context":
      return el("div", "context", ...block.elements.map((text) => el("div", "text", ...drawText(text))));
    case "actions":
      return el("div", "actions", ...buttons);
    case "section": {
      const text = block.text && el("div", "text", ...drawText(block.text));
      const fields = block.fields?.map((field) => el("div", "text", ...drawText(field)));
      return el("div", "section", el("div", {}, text, fields && el("div", "fields", ...fields)), ...buttons);
    }
    case "input":
      return el(
        "label",
        "input",
        el("strong", {}, ...drawText(block.label), block.optional && el("small", {}, " (optional)")),
        drawControl(block),
        el("small", { className: "error", id: `error-${block.block_id}`, role: "alert" }),
        block.hint && el("small", {}, ...drawText(block.hint)),
      );
  }
}

export function drawBlocks(surface: Surface): HTMLElement {
  const fallback: Block[] = "ts" in surface ? [{ type: "section", text: { type: "mrkdwn", text: surface.text } }] : [];
  const blocks = surface.blocks?.length ? surface.blocks : fallback;
  return el("div", "blocks", ...blocks.map((block) => drawBlock(block, surface)));
}
