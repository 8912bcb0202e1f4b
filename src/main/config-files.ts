// Polls the content of the configuration and of the Job files that it names. File events would miss a ConfigMap's
// symlink being swapped and an editor's rename.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { loadConfig } from "../commands/steps.js";
import type { Apps } from "../config/load.js";

/** Half a file can be valid YAML, so the files must stay the same for this long. */
export const QUIET_MS = 2000;

export interface Configuration {
  /** Of the content alone, so the same on every replica. */
  digest: string;
  apps: Apps;
}

export class ConfigFiles {
  /** By file, each taken before it was read, so that no write goes unseen. */
  private hashes = new Map<string, string>();
  private outcome: Apps | Error = new Map();
  private readAt = 0;

  constructor(private readonly path: string) {
    this.read();
  }

  get digest(): string {
    return hash("sha1", [...this.hashes.values()].join()).slice(0, 12);
  }

  /** Throws what is wrong with the files. */
  configuration(): Configuration {
    if (this.outcome instanceof Error) throw this.outcome;
    return { digest: this.digest, apps: this.outcome };
  }

  /** Reads the files again if they have changed. Returns whether they are at rest. */
  poll(): boolean {
    if ([...this.hashes].some(([file, known]) => hashOf(file) !== known)) this.read();
    return Date.now() - this.readAt >= QUIET_MS;
  }

  private read(): void {
    const hashes = new Map([[this.path, hashOf(this.path)]]);
    try {
      this.outcome = loadConfig(this.path, (file) => hashes.set(file, hashes.get(file) ?? hashOf(file)));
    } catch (error) {
      this.outcome = error as Error;
    }
    this.hashes = hashes;
    this.readAt = Date.now();
  }
}

function hashOf(file: string): string {
  try {
    return hash("sha1", readFileSync(file));
  } catch (error) {
    return String((error as NodeJS.ErrnoException).code);
  }
}
