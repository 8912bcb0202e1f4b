{{- if eq .Values.part "bot" }}
{{- if not .Values.config.apps }}{{ fail "config.apps: name at least one app; `rollout-bot init` finds them" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bot.name" . }}
  labels: {{- include "bot.selector" (list . "bot") | nindent 4 }}
data: {{- merge (dict "rollout.yaml" (toYaml .Values.config)) .Values.files | toYaml | nindent 2 }}
{{- end }}
