{{- if eq .Values.part "member-rbac" }}
{{- if not .Values.rbac.proxy }}{{ fail "without rbac.proxy, the bot needs no rights in the members" }}{{ end }}
{{- include "rbac.inAppNamespaces" (list . "member") }}
{{- if or (has "SidecarSet" (include "rbac.kinds" . | fromJsonArray)) (include "rbac.routes" .) }}
{{- include "rbac.everywhere" (list . "memberCluster" "member-cluster") }}
{{- end }}
{{- end }}
