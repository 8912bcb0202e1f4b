import type { Modal } from "../slack/blocks.js";
import { drawBlocks } from "./blocks.js";
import { byId, el, sync } from "./dom.js";
import { drawText } from "./mrkdwn.js";
import { act } from "./session.js";

const dialog = byId<HTMLDialogElement>("modal");
const dismiss = (): void => void act({ type: "closeModal" });
dialog.oncancel = dismiss;

async function submit(form: HTMLFormElement): Promise<void> {
  const values = Object.fromEntries(new FormData(form)) as Record<string, string>;
  const { errors } = await act({ type: "submit", values });
  for (const slot of form.querySelectorAll(".error")) slot.textContent = errors?.[slot.id.replace("error-", "")] ?? "";
}

function drawForm(modal: Modal): HTMLElement {
  const footer = el(
    "footer",
    {},
    el("button", { className: "button", type: "button", onclick: dismiss }, modal.close?.text ?? "Close"),
    modal.submit && el("button", "button primary", ...drawText(modal.submit)),
  );
  const form = el("form", {}, el("h2", {}, ...drawText(modal.title)), drawBlocks(modal), footer);
  form.onsubmit = (event) => {
    event.preventDefault();
    void submit(form);
  };
  return form;
}

export function showModal(modal: Modal | undefined): void {
  sync(dialog, modal ? [modal] : [], drawForm);
  if (!modal) dialog.close();
  else if (!dialog.open) dialog.showModal();
}
