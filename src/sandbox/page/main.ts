import type { Chat, FleetPicture } from "../demo/protocol.js";
import { drawBlocks } from "./blocks.js";
import { send } from "./composer.js";
import { byId, el, sync } from "./dom.js";
import { showFleet } from "./fleet.js";
import { offerPushes } from "./git.js";
import { showChannel, showThread } from "./messages.js";
import { showModal } from "./modal.js";
import { act, notify, setup, userSelect } from "./session.js";

const appSelect = byId<HTMLSelectElement>("app");

let chat: Chat = { messages: [] };
let events: EventSource | undefined;

/** The address says what is open: the channel, `#home`, or a thread by its timestamp. */
function draw(): void {
  const place = location.hash.slice(1);
  const view = place === "home" ? "home" : chat.messages.some(({ ts }) => ts === place) ? "thread" : "channel";
  byId("chat").dataset.view = view;
  if (view === "channel") showChannel(byId("channel"), chat.messages);
  if (view === "thread") showThread(byId("thread"), chat.messages, place);
  sync(byId("home"), chat.home ? [chat.home] : [], drawBlocks);
  showModal(chat.modal);
}

function announceHome(): void {
  if (location.hash === "#home") void act({ type: "openHome" });
}

function listen(): void {
  events?.close();
  events = new EventSource(`/events?user=${userSelect.value}&app=${encodeURIComponent(appSelect.value)}`);
  events.addEventListener("chat", ({ data }: MessageEvent<string>) => {
    chat = JSON.parse(data) as Chat;
    draw();
  });
  events.addEventListener("fleet", ({ data }: MessageEvent<string>) => showFleet(JSON.parse(data) as FleetPicture));
  events.onopen = () => notify(undefined);
  events.onerror = () => notify("The demo has stopped.");
  announceHome();
}

userSelect.append(...setup.users.map(({ id, name }) => el("option", { value: id }, name)));
appSelect.append(...setup.apps.map((app) => el("option", {}, app)));
for (const select of [userSelect, appSelect]) {
  const chosen = sessionStorage.getItem(select.id);
  if (Array.from(select.options).some(({ value }) => value === chosen)) select.value = chosen ?? "";
  select.onchange = () => {
    sessionStorage.setItem(select.id, select.value);
    listen();
  };
}
appSelect.disabled = setup.apps.length === 1;
byId("channel-tab").textContent = `# ${setup.channel.name}`;
byId("suggestions").append(
  ...setup.suggestions.map(({ label, command }) =>
    el("button", { type: "button", title: command, onclick: () => send(command) }, label),
  ),
);
if (setup.canPush) offerPushes();
if (setup.realKarmada) {
  document.body.classList.add("real");
  byId("clusters-are").textContent =
    `The clusters are real: commands change ${setup.realKarmada}. Finalize or abort before you stop the demo.`;
} else {
  byId("clusters-are").textContent = "The bot is real; the clusters are simulated.";
}

window.onhashchange = () => {
  draw();
  announceHome();
};
listen();
