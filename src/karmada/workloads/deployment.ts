import { type Adapter, POD_TEMPLATE, replicaCounts } from "./adapter.js";

export const deployment: Adapter = {
  kind: "Deployment",
  title: "Deployment",
  hasCanaryWorkload: true,
  template: POD_TEMPLATE,
  counts: replicaCounts,
  ownLimits: ({ strategy: { type, rollingUpdate } = {} }) =>
    type === "Recreate"
      ? { surge: 0, unavailable: "100%" }
      : { surge: rollingUpdate?.maxSurge ?? "25%", unavailable: rollingUpdate?.maxUnavailable ?? "25%" },
  limitFields: ({ surge, unavailable }) => ({
    "/spec/strategy": { type: "RollingUpdate", rollingUpdate: { maxSurge: surge, maxUnavailable: unavailable } },
  }),
  obstacle: ({ paused }) => (paused ? "is paused, so its pods would never change" : undefined),
};
