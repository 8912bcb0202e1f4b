// The command line: it keeps what was typed through a reload, and recalls earlier commands with Up and Down.
import { byId } from "./dom.js";
import { act, notify } from "./session.js";

const REMEMBERED = 50;
const input = byId<HTMLInputElement>("command");
const history = JSON.parse(sessionStorage.getItem("history") ?? "[]") as string[];
let place = history.length;

function keepDraft(): void {
  sessionStorage.setItem("draft", input.value);
}

export function send(text: string): void {
  if (!/^\/rollout(\s|$)/.test(text)) return notify("Only /rollout works here. Try /rollout help.");
  if (history.at(-1) !== text) history.push(text);
  sessionStorage.setItem("history", JSON.stringify(history.slice(-REMEMBERED)));
  place = history.length;
  input.value = "";
  keepDraft();
  byId("channel").scrollTop = byId("channel").scrollHeight;
  void act({ type: "command", text });
}

input.value = sessionStorage.getItem("draft") ?? "";
input.oninput = keepDraft;
input.onkeydown = (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  place = Math.max(0, Math.min(history.length, place + step));
  input.value = history[place] ?? sessionStorage.getItem("draft") ?? "";
};
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  send(input.value.trim());
};
