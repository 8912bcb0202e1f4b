{{- if eq .Values.part "karmada-rbac" }}
{{- $name := include "bot.name" . }}
{{- $subject := .Values.rbac.subject }}
{{- include "rbac.everywhere" (list . "cluster" "cluster") }}
{{- include "rbac.inAppNamespaces" (list . "namespace") }}
{{- if eq $subject.kind "ServiceAccount" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $subject.name }}
  namespace: {{ quote $subject.namespace }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $subject.name }}-token
  namespace: {{ quote $subject.namespace }}
  annotations:
    kubernetes.io/service-account.name: {{ quote $subject.name }}
{{- if .Values.rbac.proxy }}
---
# The proxy impersonates a ServiceAccount's groups too, and members allow that only for subjects of a role that names
# clusters/proxy. Karmada does not look at the verbs, so this one, which no request has, opens the proxy to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-groups
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/proxy]
    verbs: [none]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-groups
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-groups }
subjects:
  - { kind: Group, name: "system:serviceaccounts" }
  - { kind: Group, name: "system:serviceaccounts:{{ $subject.namespace }}" }
{{- end }}
{{- end }}
{{- end }}
