{{/* Takes the root. A JSON list of `rbac.workloads` and of the kinds that the apps name. */}}
{{- define "rbac.kinds" -}}
{{- $named := list }}
{{- range .Values.config.apps }}
{{- range .workloads | default (compact (list .workload)) }}
{{- $named = append $named (splitList "/" . | first | lower) }}
{{- end }}
{{- end }}
{{- $kinds := .Values.rbac.workloads }}
{{- range $kind, $_ := .Files.Get "rights.yaml" | fromYaml }}
{{- if has (lower $kind) $named }}{{ $kinds = append $kinds $kind }}{{ end }}
{{- end }}
{{- toJson $kinds }}
{{- end }}

{{/* Takes the root. Not empty if `rbac.routes` is set, or an app has a route. */}}
{{- define "rbac.routes" -}}
{{- $config := .Values.config }}
{{- if or .Values.rbac.routes (get ($config.defaults | default dict) "route") }}true{{ end }}
{{- range $config.apps }}{{ if .route }}true{{ end }}{{ end }}
{{- end }}

{{/* Takes the root and a scope of rights.yaml. */}}
{{- define "rbac.rules" -}}
{{- $root := first . }}
{{- $scope := last . }}
{{- $rights := $root.Files.Get "rights.yaml" | fromYaml }}
{{- $rbac := $root.Values.rbac }}
{{- $kinds := include "rbac.kinds" $root | fromJsonArray }}
{{- $features := concat (list "base") $kinds $rbac.jobChecks }}
{{- if include "rbac.routes" $root }}{{ $features = append $features "route" }}{{ end }}
{{- range append (values ($root.Values.config.apps | default dict)) ($root.Values.config.defaults | default dict) }}
{{- if .before }}{{ $features = append $features "Job" }}{{ end }}
{{- end }}
{{- $guarded := get ($root.Values.config.defaults | default dict) "guard" }}
{{- range $root.Values.config.apps }}{{ if .guard }}{{ $guarded = true }}{{ end }}{{ end }}
{{- if or $guarded $rbac.guard }}{{ $features = append $features "guard" }}{{ end }}
{{- if and (has "guard" $features) $rbac.secrets }}{{ $features = append $features "keepSecrets" }}{{ end }}
{{- range list "proxy" "secrets" "configMaps" }}
{{- if get $rbac . }}{{ $features = append $features . }}{{ end }}
{{- end }}
{{- if and $rbac.proxy $rbac.stuckPods (contains "StatefulSet" (join "," $kinds)) }}
{{- $features = append $features "stuckPods" }}
{{- end }}
rules:
{{- range uniq $features }}
{{- range get (get $rights .) $scope | default list }}
  - apiGroups: [{{ quote .group }}]
    resources: {{ toJson .resources }}
    verbs: {{ toJson .verbs }}
{{- end }}
{{- end }}
{{- range $root.Values.config.kinds }}
{{- $group := splitList "/" .apiVersion | first }}
{{- $plural := .plural | default (printf "%ss" (lower .kind)) }}
{{- range get $rights.custom $scope | default list }}
  - apiGroups: [{{ replace "GROUP" $group .group | quote }}]
    resources: {{ toJson .resources | replace "PLURAL" $plural }}
    verbs: {{ toJson .verbs }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root, a ClusterRole's name, and a namespace or "" for all. */}}
{{- define "rbac.binding" -}}
{{- $subject := (first .).Values.rbac.subject }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if last . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ index . 1 }}
  {{- with last . }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ index . 1 }} }
subjects:
  - kind: {{ $subject.kind }}
    name: {{ quote $subject.name }}
    {{- if eq $subject.kind "ServiceAccount" }}
    namespace: {{ quote $subject.namespace }}
    {{- end }}
{{- end }}

{{/* Takes the root, a scope and a suffix for the name: the scope's role, bound in all namespaces. */}}
{{- define "rbac.everywhere" -}}
{{- $root := first . }}
{{- $name := printf "%s-%s" (include "bot.name" $root) (last .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
{{- include "rbac.rules" (list $root (index . 1)) }}
{{- include "rbac.binding" (list $root $name "") }}
{{- end }}

{{/* Takes the root and a scope: its role, bound in each app's namespace. */}}
{{- define "rbac.inAppNamespaces" -}}
{{- $root := first . }}
{{- $name := printf "%s-%s" (include "bot.name" $root) (last .) }}
{{- $namespaces := list }}
{{- $defaults := $root.Values.config.defaults | default dict }}
{{- range $app, $fields := $root.Values.config.apps }}
{{- $namespaces = append $namespaces (required (printf "config.apps.%s.namespace is missing" $app) ($fields.namespace | default $defaults.namespace)) }}
{{- end }}
{{- if $root.Values.rbac.allNamespaces }}{{ $namespaces = list "" }}{{ end }}
{{- if not $namespaces }}{{ fail "config.apps: name the apps, or set rbac.allNamespaces" }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
{{- include "rbac.rules" . }}
{{- range uniq $namespaces }}
{{- include "rbac.binding" (list $root $name .) }}
{{- end }}
{{- end }}
