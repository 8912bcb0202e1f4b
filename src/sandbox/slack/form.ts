import type { Input, Modal } from "./blocks.js";
import type { Args } from "./workspace.js";

function complaint({ element, optional }: Input, value: string): string | undefined {
  if (!value) return optional ? undefined : "Please complete this required field.";
  if (element.type === "static_select") return undefined;
  if (value.length < (element.min_length ?? 0)) return `Enter at least ${element.min_length} characters.`;
  return value.length > (element.max_length ?? 3000) ? "This is too long." : undefined;
}

function stateOf({ element }: Input, value: string): Args {
  if (element.type === "plain_text_input") return { type: element.type, value: value || null };
  const chosen = element.options.find((option) => option.value === value || option.text.text === value);
  if (value && !chosen) throw new Error(`The menu has no option "${value}"`);
  return { type: element.type, selected_option: chosen ?? null };
}

/** Fills a modal in as Slack's client does: untouched inputs keep their initial values, and bad ones are not sent. */
export function fillIn(modal: Modal, given: Record<string, string>): { values: Args; errors: Record<string, string> } {
  const inputs = modal.blocks.filter((block) => block.type === "input");
  const stray = Object.keys(given).find((id) => !inputs.some((input) => input.block_id === id));
  if (stray) throw new Error(`The form has no input "${stray}"`);
  const values: Args = {};
  const errors: Record<string, string> = {};
  for (const input of inputs) {
    const { element, block_id: id = "" } = input;
    const initial = element.type === "static_select" ? element.initial_option?.value : element.initial_value;
    const value = given[id] ?? initial ?? "";
    const error = complaint(input, value);
    if (error) errors[id] = error;
    values[id] = { [element.action_id ?? "auto"]: stateOf(input, value) };
  }
  return { values, errors };
}
