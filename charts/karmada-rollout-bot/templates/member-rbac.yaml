{{- if eq .Values.part "member-rbac" }}
{{- if not .Values.rbac.proxy }}{{ fail "without rbac.proxy, the bot needs no rights in the members" }}{{ end }}
{{- include "rbac.inAppNamespaces" (list . "member") }}
{{- end }}
