// The buttons that push a commit to the sample app.
import type { Commit } from "../demo/protocol.js";
import { byId, el } from "./dom.js";
import { act } from "./session.js";

function push(commit: Commit): void {
  // The bot answers in the channel.
  location.hash = "";
  byId("channel").scrollTop = byId("channel").scrollHeight;
  void act({ type: "push", commit });
}

export function offerPushes(): void {
  const button = (commit: Commit, className: string): HTMLElement =>
    el("button", { type: "button", className, onclick: () => push(commit) }, `Push a ${commit} commit`);
  byId("pushes").append(button("good", "button primary"), button("bad", "button"));
  byId("git").hidden = false;
}
