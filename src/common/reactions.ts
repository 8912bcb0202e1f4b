/** Times how long a change in Karmada waits for the write that answers it. */
export class Reactions {
  /** By app: the earliest change that no plan has looked at, and the resource versions of this process's last plan. */
  private readonly unobserved = new Map<string, number>();
  private readonly resourceVersions = new Map<string, string>();

  saw(app: string, time: number): void {
    this.unobserved.set(app, Math.min(time, this.unobserved.get(app) ?? Infinity));
  }

  /** `stored` is the last plan's resource versions. If that plan was another replica's, it may have answered the change. */
  take(app: string, stored: number[] = []): number | undefined {
    const time = this.unobserved.get(app);
    this.unobserved.delete(app);
    return stored.join() === this.resourceVersions.get(app) ? time : undefined;
  }

  planned(app: string, resourceVersions: number[]): void {
    this.resourceVersions.set(app, resourceVersions.join());
  }
}
