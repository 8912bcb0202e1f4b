import type { PodTemplate } from "../../planner/model/pod-template.js";
import type { Adapter } from "./adapter.js";

export const cronJob: Adapter = {
  kind: "CronJob",
  title: "CronJob",
  podless: true,
  template: {
    path: "/spec/jobTemplate/spec/template",
    read: ({ jobTemplate }) => jobTemplate?.spec?.template as PodTemplate,
    write: (template) => template,
  },
  counts: () => ({ replicas: 0, updated: 0, available: 0, size: 0 }),
  ownLimits: () => ({ surge: 0, unavailable: 1 }),
  obstacle: () => undefined,
};
