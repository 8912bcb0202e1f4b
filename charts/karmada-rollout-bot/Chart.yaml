apiVersion: v2
name: karmada-rollout-bot
description: A Slack app that rolls a release across Karmada's member clusters, wave by wave.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
