image:
  repository: registry.example/rollout-bot
existingSecret: rollout-bot
kubeconfig:
  existingSecret: rollout-bot-karmada
config:
  apps:
    web: { namespace: shop, channel: C0DEPLOYS, deployers: [U0DEPLOYER] }
    cart: { namespace: shop, channel: C0DEPLOYS, deployers: [U0DEPLOYER] }
    ledger: { namespace: books, channel: C0DEPLOYS, deployers: [U0DEPLOYER] }
