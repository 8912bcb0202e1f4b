{{- if eq .Values.part "bot" }}
{{- $name := include "bot.name" . }}
{{- $selector := include "bot.selector" (list . "bot") }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- $repository := required "image.repository: name the image that you built from the Dockerfile" .Values.image.repository }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- range $key, $value := . }}
        {{ quote $key }}: {{ quote $value }}
        {{- end }}
      {{- end }}
    spec:
      {{- include "bot.podSecurity" 1000 | nindent 6 }}
      {{- include "bot.scheduling" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      containers:
        - name: bot
          image: "{{ $repository }}{{ if hasPrefix "sha256:" $tag }}@{{ else }}:{{ end }}{{ $tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- include "bot.containerSecurity" . | nindent 10 }}
          ports:
            - { name: http, containerPort: 3000 }
          envFrom:
            - secretRef: { name: {{ include "bot.secret" . }} }
          env:
            - { name: PORT, value: "3000" }
            - { name: ROLLOUT_CONFIG, value: /etc/rollout-bot/config/rollout.yaml }
            - { name: KUBECONFIG, value: "/etc/rollout-bot/karmada/{{ .Values.kubeconfig.key }}" }
            {{- if .Values.redis.bundled }}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: {{ include "bot.secret" . }}, key: REDIS_PASSWORD }
            - { name: REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379" }
            {{- else }}
            - name: REDIS_URL
              valueFrom:
                secretKeyRef: { name: {{ include "bot.secret" . }}, key: REDIS_URL }
            {{- end }}
            {{- range $key, $value := .Values.env }}
            - { name: {{ quote $key }}, value: {{ quote $value }} }
            {{- end }}
          # The port opens once Karmada's objects are listed, which takes a while in a large fleet.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # A pod that is not ready gets no requests, and an abort has to get through while Karmada or Slack's Web API is away.
          readinessProbe:
            httpGet: { path: "/readyz?exclude=karmada&exclude=slack", port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - { name: config, mountPath: /etc/rollout-bot/config, readOnly: true }
            - { name: karmada, mountPath: /etc/rollout-bot/karmada, readOnly: true }
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
        - name: karmada
          secret:
            secretName: {{ required "kubeconfig.existingSecret: name the Secret that holds Karmada's kubeconfig" .Values.kubeconfig.existingSecret | quote }}
            defaultMode: 288 # 0440
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
