// How long a rollout stands still after its worker was killed with a write in hand.
import type { Actor } from "./actor.js";
import type { Replica, Replicas, Write } from "./replicas.js";
import { trace } from "./trace.js";
import { within, STUCK_MS } from "./waiting.js";

export interface Recovery {
  /** From the kill until another process sent Karmada a write for that app. */
  ms: number;
  /** The part of that during which Redis was stopped or starting. */
  withoutRedis: number;
}

export class Recoveries {
  readonly timed: Recovery[] = [];
  /** Kills with no rollout open, or whose rollout ended without a further write. */
  untimed = 0;
  private outages = 0;
  private outSince?: number;

  constructor(private readonly replicas: Replicas) {}

  async withoutRedis(outage: () => Promise<unknown>) {
    this.outSince = Date.now();
    await outage();
    [this.outages, this.outSince] = [this.outSoFar(), undefined];
  }

  /** A write that a further fault keeps from Karmada does not stop the clock. */
  async time(killed: Replica["run"], actor: Actor) {
    const [{ current, app }, killedAt, outBefore] = [actor, Date.now(), this.outSoFar()];
    let recovery: Recovery | undefined;
    const listener = ({ replica, namespace }: Write) => {
      if (namespace === app.ns.name && replica.run !== killed)
        recovery ??= { ms: Date.now() - killedAt, withoutRedis: this.outSoFar() - outBefore };
    };
    this.replicas.listeners.add(listener);
    // One that never moves again fails the run as stuck.
    if (current) await within(STUCK_MS, () => recovery ?? actor.current !== current);
    this.replicas.listeners.delete(listener);
    if (recovery) this.timed.push(recovery);
    else this.untimed++;
    trace(`recovery of ${app.name} from the kill of ${killed.child.pid} at ${killedAt}: ${JSON.stringify(recovery)}`);
  }

  private outSoFar() {
    return this.outages + (this.outSince ? Date.now() - this.outSince : 0);
  }
}
