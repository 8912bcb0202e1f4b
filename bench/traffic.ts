// Requests through real gateways, at 100 a second, on real Karmada.
import { openFleet } from "../test/support/fleet.js";
import { APP } from "../test/support/fleet-objects.js";
import { type Load, startLoad } from "../test/support/load.js";
import { startPrometheus } from "../test/support/programs.js";
import { routedApp, routeFor } from "../test/support/routed-app.js";
import { median, type Row, seconds, until } from "./figures.js";
import { type Rig, startRig } from "./rig.js";

const WEIGHTS = [1, 2, 5, 10, 25, 33, 50, 75, 90, 99, 100];
const ABORTED_AT = [5, 50, 100];
const REQUESTS = 'sum(http_requests_total{pod=~"{{pods}}"})';
const ERRORS = 'sum(http_requests_total{pod=~"{{pods}}",code="500"})';

const failuresIn = ({ replies }: Load) => replies.filter(({ status }) => status !== 200).length;

export async function throughGateways(targets: string, runs: number): Promise<Row[]> {
  process.env.REAL_KARMADA = "true";
  const fleet = await openFleet();
  const ns = await fleet.namespace();
  await ns.apply([...routedApp({ replicas: 6, clusters: ["member1", "member2"] }), routeFor(ns.name)]);
  await until("the app to run", ns.isSettled, { every: 100 });
  const prometheus = await startPrometheus({
    scrape_interval: "1s",
    file_sd_configs: [{ files: [targets] }],
    relabel_configs: [{ source_labels: ["namespace"], regex: ns.name, action: "keep" }],
  });

  async function underLoad<T>(config: object, work: (rig: Rig, load: Load, other: Load) => Promise<T>) {
    const app = { namespace: ns.name, route: "web", ...config };
    const rig = await startRig(fleet.kubeconfig, { [APP]: app });
    const [load, other] = [startLoad("member1", ns.name), startLoad("member2", ns.name)];
    try {
      await until("the gateways", () => [load, other].every(({ replies }) => replies.at(-1)?.status === 200));
      for (const { replies } of [load, other]) replies.length = 0;
      return await work(rig, load, other);
    } finally {
      await Promise.all([load.stop(), other.stop(), rig.stop()]);
    }
  }

  async function start(rig: Rig, command: string) {
    const before = rig.card(APP)?.ts;
    await rig.type(APP, command);
    await until("a new card", () => rig.card(APP)?.ts !== before);
  }

  async function wave(rig: Rig, load: Load, other: Load): Promise<Row[]> {
    await start(rig, `wave member1 ${WEIGHTS.join()} --tag v2`);
    const misses: number[] = [];
    for (const weight of WEIGHTS) {
      const card = await rig.shows(APP, `healthy at ${weight}%`);
      misses.push(Math.abs(((await load.shares(400)).v2 ?? 0) - weight));
      if (weight < 100) await rig.slack.click(rig.someone(), card, /^Shift/);
    }
    const elsewhere = other.replies.filter(({ tag }) => tag === "v2").length;
    await rig.type(APP, "finalize --wait 0");
    await rig.shows(APP, "finalized");
    const [failed, all] = [failuresIn(load) + failuresIn(other), load.replies.length + other.replies.length];
    return [
      [
        `Weights ${WEIGHTS.join(", ")}, of 400 requests each`,
        "within 2 points",
        `off by ${Math.max(...misses)} at most`,
      ],
      ["Requests for the release in another cluster", "none", String(elsewhere)],
      ["Failed requests through that wave and finalize", "none", `${failed} of ${all}`],
    ];
  }

  async function aborts(rig: Rig, load: Load): Promise<Row[]> {
    const times: number[] = [];
    for (const weight of Array.from({ length: runs }, () => ABORTED_AT).flat()) {
      const tag = `a${times.length}`;
      await start(rig, `wave member1 ${weight} --tag ${tag}`);
      await rig.shows(APP, `healthy at ${weight}%`);
      const typedAt = Date.now();
      await rig.type(APP, "abort");
      await rig.shows(APP, "aborted");
      times.push(
        Math.max(0, ...load.replies.filter((reply) => reply.tag === tag).map(({ sentAt }) => sentAt - typedAt)),
      );
    }
    const range = `median ${seconds(median(times))}, at most ${seconds(Math.max(...times))}`;
    return [
      [`Abort at ${ABORTED_AT.join(", ")}%, to the release's last answer`, "under 4 s", range],
      ["Failed requests through those aborts", "none", `${failuresIn(load)} of ${load.replies.length}`],
    ];
  }

  async function errors(rig: Rig, load: Load): Promise<Row[]> {
    const costs: number[] = [];
    while (costs.length < runs) {
      const before = failuresIn(load);
      await start(rig, `wave member1 5,50,100 --wait 30s --tag errors-${costs.length}`);
      await rig.shows(APP, "failed and was undone");
      costs.push(failuresIn(load) - before);
    }
    const work = "Failed requests of a release that fails one in five, with a check every 5 s";
    return [[work, "at most 12", `median ${median(costs)}, at most ${Math.max(...costs)}`]];
  }

  const check = { name: "errors", prometheus: prometheus.url, query: `${ERRORS} / ${REQUESTS}`, max: 0.05 };
  try {
    return [
      ...(await underLoad({}, wave)),
      ...(await underLoad({}, aborts)),
      ...(await underLoad({ checks: [check], checkInterval: "5s" }, errors)),
    ];
  } finally {
    await prometheus.stop();
    await fleet.close();
  }
}
