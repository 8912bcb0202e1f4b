# What to render. Each part goes to another API server:
#   bot           the cluster that runs the bot
#   karmada-rbac  Karmada's control plane
#   member-rbac   each member, for the cluster proxy
part: bot

image:
  # Required. Build it from the Dockerfile and push it to your own registry.
  repository: ""
  # Default: the chart's appVersion. A digest (sha256:…) works too.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 3

# The content of rollout.yaml: `apps`, and any `defaults`. The pods take up a change without a restart.
config:
  apps: {}
# Files beside it, by name, such as an app's `manifest`. They go into a ConfigMap, so keep Secrets out.
files: {}

# Required. A Secret whose keys become the environment: SLACK_BOT_TOKEN; SLACK_APP_TOKEN or SLACK_SIGNING_SECRET;
# REDIS_PASSWORD for the bundled Redis or REDIS_URL for your own; and any ROLLOUT_API_TOKEN_NAME.
existingSecret: ""
# Further variables, such as LOG_LEVEL or ROLLOUT_API_APPS_NAME.
env: {}

kubeconfig:
  # Required. All its keys are mounted, so the kubeconfig may name certificates or a token file beside it.
  existingSecret: ""
  key: kubeconfig

service:
  type: ClusterIP
  port: 80

resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 1Gi }
podAnnotations: {}
nodeSelector: {}
tolerations: []
extraVolumes: []
extraVolumeMounts: []

redis:
  # One Redis with an append-only file on a volume. With false, REDIS_URL names your own.
  bundled: true
  image: redis:7.4-alpine
  storage: 2Gi
  storageClass: ""
  # Keep it well below the memory limit: rewriting the append-only file forks the process.
  maxmemory: 512mb
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 1Gi }

rbac:
  # Who the kubeconfig is. A ServiceAccount is created in Karmada; a User is the common name of a client certificate.
  subject:
    kind: ServiceAccount
    name: rollout-bot
    namespace: karmada-system
  # The bot may write only in the namespaces of `config.apps`, unless this is true.
  allNamespaces: false
  # Beside the kinds that an app's `workload` or `workloads` names.
  # Deployment, StatefulSet, DaemonSet, CronJob, and OpenKruise's CloneSet, AdvancedStatefulSet, AdvancedDaemonSet, SidecarSet.
  workloads: [Deployment]
  # Job, BroadcastJob.
  jobChecks: []
  # The rights for a `route`, even if no app here names one. Routes need the proxy.
  routes: false
  # Lets the bot say why a pod is not ready, show its logs, and notice a dead member before Karmada does.
  proxy: true
  # With the proxy and a kind of StatefulSet, lets the bot delete an unready pod of a release that it is undoing.
  stuckPods: true
  # Lets the bot see that a Secret exists which a release newly names. Without it, such a release may be refused.
  # Where an app has a guard, it also lets the bot put a finalizer on the Secrets that running pods read.
  secrets: true
  # Lets a manifest's release change the ConfigMaps that its pods read. A guard always has this right.
  configMaps: true
  # The rights for a `guard`, even if no app here has one.
  guard: false
