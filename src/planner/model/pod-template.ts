import type { Labels } from "./labels.js";

// Only the fields that the bot reads are named. Users' objects stay plain JSON, so all others pass through.

export interface EnvVar {
  name: string;
  value?: string;
  valueFrom?: unknown;
}

export interface Container {
  name: string;
  image: string;
  env?: EnvVar[];
  command?: string[];
  args?: string[];
  ports?: { name?: string }[];
}

export interface PodTemplate {
  metadata?: { labels?: Labels; annotations?: Labels };
  spec: { containers: Container[]; initContainers?: Container[] };
}

export function containersOf({ spec }: PodTemplate): Container[] {
  return [...spec.containers, ...(spec.initContainers ?? [])];
}
