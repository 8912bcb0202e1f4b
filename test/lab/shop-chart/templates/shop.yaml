{{- $image := printf "registry.example/shop/app:%s" .Values.tag }}
{{- /* Named for its content, so that each change renames it and prunes the one before. */}}
{{- $settings := printf "settings-%s" (sha256sum .Values.mode | trunc 6) }}
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ $settings }} }
data: { mode: {{ .Values.mode }} }
{{- range $name, $replicas := dict "web" 2 "worker" 1 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ $name }} }
spec:
  replicas: {{ $replicas }}
  strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
  selector: { matchLabels: { app: {{ $name }} } }
  template:
    metadata: { labels: { app: {{ $name }} } }
    spec:
      containers:
        - name: {{ $name }}
          image: {{ $image }}
          env: [{ name: ENVIRONMENT, value: {{ $.Values.environment }} }]
          {{- if eq $name "web" }}
          envFrom: [{ configMapRef: { name: {{ $settings }} } }]
          {{- end }}
{{- end }}
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: report }
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{ name: report, image: "{{ $image }}" }]
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec:
  selector: { app: web }
  ports: [{ port: 80 }]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: { name: shop }
spec:
  propagateDeps: true
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: web }
    - { apiVersion: apps/v1, kind: Deployment, name: worker }
    - { apiVersion: batch/v1, kind: CronJob, name: report }
    - { apiVersion: v1, kind: Service, name: web }
  placement:
    clusterAffinity: { clusterNames: [member1, member2, member3] }
