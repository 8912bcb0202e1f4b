import type { FleetPicture, PodPicture, RequestsPicture } from "../demo/protocol.js";
import { byId, el, sync } from "./dom.js";

type Cluster = FleetPicture["clusters"][number];

// No red, which means failing.
const PALETTE = ["#52637a", "#0b7d62", "#6f42c1", "#1264a3", "#9a6700", "#a83a8a"];
const versions: string[] = [];

function coloured(element: HTMLElement, version: string): HTMLElement {
  if (!versions.includes(version)) versions.push(version);
  element.style.setProperty("--version", PALETTE[versions.indexOf(version) % PALETTE.length] ?? "");
  return element;
}

function drawPod({ name, tag, version, state, reason, isCanary }: PodPicture): HTMLElement {
  const title = `${name}: ${version}, ${reason ?? state}`;
  const mark = isCanary && el("span", "canary", "canary");
  return coloured(el("li", { className: `pod ${state}`, title }, el("span", "tag", tag), mark), version);
}

function drawShare({ version, percent }: RequestsPicture[number]): HTMLElement {
  const share = el("li", { title: `${version} gets ${percent}% of the requests` }, `${percent}%`);
  share.style.flexGrow = String(percent);
  return coloured(share, version);
}

function summary({ pods, error }: Cluster): string {
  if (error) return "unknown";
  const count = (state: PodPicture["state"]): string[] => {
    const { length } = pods.filter((pod) => pod.state === state);
    return length > 0 || state === "ready" ? [`${length} ${state}`] : [];
  };
  return [...count("ready"), ...count("starting"), ...count("failing")].join(" · ");
}

function drawCluster(name: string): HTMLElement {
  const header = el("header", {}, el("h3", {}, name), el("span", "summary"));
  return el(
    "section",
    { className: "cluster", ariaLabel: name },
    header,
    el("ul", "pods"),
    el("ul", { className: "requests", ariaLabel: "Requests" }),
    el("p", "trouble"),
  );
}

export function showFleet({ clusters, error }: FleetPicture): void {
  const list = byId("clusters");
  const names = clusters.map(({ name }) => name);
  sync(list, names, drawCluster);
  clusters.forEach((cluster, index) => {
    const part = (selector: string): Element => list.children[index]?.querySelector(selector) as Element;
    const reasons = new Set(cluster.pods.flatMap(({ reason }) => reason ?? []));
    part(".summary").textContent = summary(cluster);
    part(".trouble").textContent = cluster.error ?? [...reasons].join(", ");
    sync(part(".pods"), cluster.pods, drawPod);
    sync(part(".requests"), cluster.requests ?? [], drawShare);
  });
  const pods = clusters.flatMap((cluster) => cluster.pods);
  const legend = versions.flatMap((version) => {
    const states = pods.filter((pod) => pod.version === version).map(({ state }) => state);
    return states.length > 0
      ? { version, state: states.every((state) => state === "failing") ? "failing" : "ready" }
      : [];
  });
  sync(byId("versions"), legend, ({ version, state }) =>
    coloured(el("li", {}, el("i", `pod ${state}`), version), version),
  );
  byId("fleet-error").textContent = error ?? "";
}
