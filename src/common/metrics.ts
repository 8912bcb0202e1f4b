import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import { Reactions } from "./reactions.js";

const SHORT = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60];
const REACTION = [0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.35, 0.5, 1, 2.5, 10];
const LONG = [1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800];

export class Metrics {
  readonly registry = new Registry();
  readonly reactions = new Reactions();
  private readonly registers = [this.registry];

  readonly ended = new Counter({
    name: "rollout_bot_rollouts_total",
    help: "Rollouts that ended",
    labelNames: ["app", "outcome"],
    registers: this.registers,
  });
  readonly reloadSuccessful = new Gauge({
    name: "rollout_bot_config_last_reload_successful",
    help: "0 while a changed configuration is not in force",
    registers: this.registers,
  });
  readonly stepSeconds = this.histogram("step", "From a cluster's turn until it is healthy", LONG, ["stage"]);
  readonly reactionSeconds = this.histogram(
    "reaction",
    "From a change seen in Karmada until the write that answers it",
    REACTION,
  );
  readonly slackLagSeconds = this.histogram("slack_lag", "From an audit entry until it is posted", SHORT, ["kind"]);

  constructor() {
    collectDefaultMetrics({ register: this.registry });
  }

  /** A gauge that is read at each scrape, and left out while it cannot be read. */
  gauge(name: string, help: string, label: string, read: () => Promise<Record<string, number>>): void {
    const gauge: Gauge = new Gauge({
      name: `rollout_bot_${name}`,
      help,
      labelNames: [label],
      registers: this.registers,
      collect: async () => {
        const values = await read().catch(() => ({}));
        gauge.reset();
        for (const [labelValue, value] of Object.entries<number>(values)) gauge.set({ [label]: labelValue }, value);
      },
    });
  }

  private histogram(name: string, help: string, buckets: number[], labelNames: string[] = []): Histogram {
    return new Histogram({ name: `rollout_bot_${name}_seconds`, help, buckets, labelNames, registers: this.registers });
  }
}
