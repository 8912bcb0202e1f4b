# Every right that the bot uses. The chart renders its roles from this file, and `rollout-bot doctor` checks against it.
#   cluster:       in all of Karmada's control plane
#   namespace:     in the apps' namespaces there
#   member:        in the apps' namespaces in the members, where the cluster proxy impersonates the bot
#   memberCluster: in all of each member
base:
  cluster:
    - { group: cluster.karmada.io, resources: [clusters], verbs: [list, watch] }
    - { group: work.karmada.io, resources: [resourcebindings, works], verbs: [list, watch] }
    - group: policy.karmada.io
      resources: [propagationpolicies, overridepolicies, clusteroverridepolicies]
      verbs: [list, watch]
    - { group: autoscaling, resources: [horizontalpodautoscalers], verbs: [list, watch] }
    - { group: autoscaling.karmada.io, resources: [federatedhpas], verbs: [list, watch] }
  namespace:
    - group: policy.karmada.io
      resources: [propagationpolicies, overridepolicies]
      verbs: [get, create, patch, delete]
    - { group: "", resources: [services], verbs: [get, list] }
    - { group: "", resources: [configmaps, serviceaccounts, persistentvolumeclaims], verbs: [get] }
  member:
    - { group: "", resources: [pods, events], verbs: [list] }
    - { group: "", resources: [pods/log, configmaps, serviceaccounts, persistentvolumeclaims], verbs: [get] }

proxy:
  cluster:
    - { group: cluster.karmada.io, resources: [clusters/proxy], verbs: [get] }

# For the kinds of StatefulSet, which wait for ever for a pod that is not ready.
stuckPods:
  cluster:
    - { group: cluster.karmada.io, resources: [clusters/proxy], verbs: [delete] }
  member:
    - { group: "", resources: [pods], verbs: [delete] }

secrets:
  namespace:
    - { group: "", resources: [secrets], verbs: [get] }
  member:
    - { group: "", resources: [secrets], verbs: [get] }

# For a release that changes a ConfigMap: its copies, and the ConfigMap itself at finalize.
configMaps:
  namespace:
    - { group: "", resources: [configmaps], verbs: [list, create, patch, delete] }

guard:
  cluster:
    - { group: "", resources: [configmaps], verbs: [list, watch] }
  namespace:
    - { group: "", resources: [configmaps], verbs: [create, patch, delete] }

# Under a guard, for the finalizer on a Secret that running pods read.
keepSecrets:
  namespace:
    - { group: "", resources: [secrets], verbs: [get, patch] }

# Workloads. Only a Deployment gets a canary workload.
Deployment:
  cluster:
    - { group: apps, resources: [deployments], verbs: [list, watch] }
  namespace:
    - { group: apps, resources: [deployments], verbs: [get, create, patch, delete] }
  member:
    - { group: apps, resources: [replicasets], verbs: [list] }
StatefulSet:
  cluster:
    - { group: apps, resources: [statefulsets], verbs: [list, watch] }
  namespace:
    - { group: apps, resources: [statefulsets], verbs: [get, patch] }
  member:
    - { group: apps, resources: [statefulsets], verbs: [get] }
DaemonSet:
  cluster:
    - { group: apps, resources: [daemonsets], verbs: [list, watch] }
  namespace:
    - { group: apps, resources: [daemonsets], verbs: [get, patch] }
  member:
    - { group: apps, resources: [daemonsets], verbs: [get] }
    - { group: apps, resources: [controllerrevisions], verbs: [list] }
CronJob:
  cluster:
    - { group: batch, resources: [cronjobs], verbs: [list, watch] }
  namespace:
    - { group: batch, resources: [cronjobs], verbs: [get, patch] }
  member:
    - { group: batch, resources: [cronjobs], verbs: [get] }
CloneSet:
  cluster:
    - { group: apps.kruise.io, resources: [clonesets], verbs: [list, watch] }
  namespace:
    - { group: apps.kruise.io, resources: [clonesets], verbs: [get, patch] }
  member:
    - { group: apps.kruise.io, resources: [clonesets], verbs: [get] }
AdvancedStatefulSet:
  cluster:
    - { group: apps.kruise.io, resources: [statefulsets], verbs: [list, watch] }
  namespace:
    - { group: apps.kruise.io, resources: [statefulsets], verbs: [get, patch] }
  member:
    - { group: apps.kruise.io, resources: [statefulsets], verbs: [get] }
AdvancedDaemonSet:
  cluster:
    - { group: apps.kruise.io, resources: [daemonsets], verbs: [list, watch] }
  namespace:
    - { group: apps.kruise.io, resources: [daemonsets], verbs: [get, patch] }
  member:
    - { group: apps.kruise.io, resources: [daemonsets], verbs: [get] }
    - { group: apps, resources: [controllerrevisions], verbs: [list] }
# It has no namespace, so neither have its binding and its overrides.
SidecarSet:
  cluster:
    - { group: apps.kruise.io, resources: [sidecarsets], verbs: [list, watch, get, patch] }
    - { group: work.karmada.io, resources: [clusterresourcebindings], verbs: [list, watch] }
    - { group: policy.karmada.io, resources: [clusteroverridepolicies], verbs: [get, create, patch, delete] }
  memberCluster:
    - { group: apps.kruise.io, resources: [sidecarsets], verbs: [list, watch, get] }

# For an app with a `route`, beside `proxy`. The bot never writes the route itself.
route:
  namespace:
    - { group: gateway.networking.k8s.io, resources: [httproutes], verbs: [get, list, watch] }
    - { group: "", resources: [services], verbs: [watch, create, patch, delete] }
  member:
    - { group: gateway.networking.k8s.io, resources: [httproutes], verbs: [list, watch] }
    - { group: "", resources: [services], verbs: [list, watch] }
    - { group: discovery.k8s.io, resources: [endpointslices], verbs: [list, watch] }
    - { group: apps, resources: [replicasets], verbs: [watch] }
  memberCluster:
    - { group: gateway.networking.k8s.io, resources: [gateways], verbs: [get] }

# For each of the configuration's `kinds`, with its own GROUP and PLURAL.
custom:
  cluster:
    - { group: GROUP, resources: [PLURAL], verbs: [list, watch] }
    - group: config.karmada.io
      resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations]
      verbs: [list]
  namespace:
    - { group: GROUP, resources: [PLURAL], verbs: [get, patch] }
  member:
    - { group: GROUP, resources: [PLURAL], verbs: [get] }

# Checks.
Job:
  namespace:
    - { group: batch, resources: [jobs], verbs: [get, create, patch, delete] }
BroadcastJob:
  namespace:
    - { group: apps.kruise.io, resources: [broadcastjobs], verbs: [get, create, patch, delete] }
