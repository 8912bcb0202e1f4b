// An app that follows `staging`, which has a channel and a kubeconfig context of its own.
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { expect, onTestFinished } from "vitest";
import { textOf } from "../../src/sandbox/slack/index.js";
import { liftPace, openFastWorld } from "../faults/support.js";
import { NO_SOAK } from "./before.js";
import { APP } from "./fleet-objects.js";
import { openFleet } from "./fleet.js";
import { API_ENV } from "./incident.js";
import { probeApp } from "./probe-app.js";
import { DEPLOYER, OTHER_CHANNEL, type WorldOptions } from "./world.js";

export const onePod = (options = {}) => probeApp({ replicas: 1, clusters: ["member1"], ...options });

/** On the stand-ins, staging is a second Karmada. Both apps finalize on `start`. */
export async function openFollower(options: WorldOptions & { staging?: object; stagingObjects?: object[] } = {}) {
  const fleet = await openFleet();
  onTestFinished(() => fleet.close());
  const ns = await fleet.namespace();
  await ns.apply(options.stagingObjects ?? onePod());
  await ns.settled();
  const steps = ["finalize"];
  const staging = { context: "staging", namespace: ns.name, channel: OTHER_CHANNEL, steps, ...NO_SOAK };
  const world = await openFastWorld({
    objects: onePod(),
    env: API_ENV,
    ...options,
    noBot: true,
    config: { follows: "staging", steps, ...NO_SOAK, ...options.config },
    otherApps: {
      staging: { ...staging, ...(options.staging ?? { workload: `deployment/${APP}` }) },
      ...options.otherApps,
    },
  });
  liftPace(world.redis, [`slack:post:${OTHER_CHANNEL}`]);
  const config = new KubeConfig();
  config.loadFromFile(fleet.kubeconfig);
  config.loadFromOptions({
    clusters: [{ ...config.getCurrentCluster()!, name: "staging" }],
    users: [{ ...config.getCurrentUser()!, name: "staging" }],
    contexts: [{ name: "staging", cluster: "staging", user: "staging" }],
    currentContext: "staging",
  });
  await world.write("staging.config", config.exportConfig());
  world.env.KUBECONFIG = `${world.env.KUBECONFIG}:${join(world.dir, "staging.config")}`;
  const bot = options.noBot ? undefined : await world.runBot();

  const cards = () => world.slack.messages(OTHER_CHANNEL).filter(({ blocks }) => blocks?.[0]?.type === "header");
  return {
    ...world,
    bot: bot!,
    stagingNs: ns,
    /** Types a command for staging, and returns the card of its rollout once that has ended. */
    async inStaging(command: string) {
      const before = cards().length;
      await world.type(command, DEPLOYER, OTHER_CHANNEL);
      await world.until(() =>
        expect(textOf(cards()[before])).toMatch(/^.*: (finalized|rolled back|failed and was undone)\n/),
      );
      return cards()[before]!;
    },
  };
}
