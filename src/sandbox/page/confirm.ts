import type { Button } from "../slack/blocks.js";
import { el } from "./dom.js";
import { drawText } from "./mrkdwn.js";

/** Asks a button's question, and resolves with the answer. */
export function confirmed({ title, text, deny, confirm, style }: NonNullable<Button["confirm"]>): Promise<boolean> {
  const footer = el(
    "footer",
    {},
    el("button", "button", ...drawText(deny)),
    el("button", { className: `button ${style ?? "primary"}`, value: "yes" }, ...drawText(confirm)),
  );
  const body = [el("h2", {}, ...drawText(title)), el("div", "text", ...drawText(text)), footer];
  const dialog = el("dialog", { ariaLabel: title.text }, el("form", { method: "dialog" }, ...body));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
