{{- if and (eq .Values.part "bot") .Values.redis.bundled }}
{{- $name := printf "%s-redis" (include "bot.name" .) }}
{{- $selector := include "bot.selector" (list . "redis") }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- include "bot.podSecurity" 999 | nindent 6 }}
      {{- include "bot.scheduling" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          {{- include "bot.containerSecurity" . | nindent 10 }}
          workingDir: /data
          command:
            - sh
            - -c
            # The password becomes part of the bot's REDIS_URL as it is, and an empty one would mean none.
            - |
              case "$REDISCLI_AUTH" in "" | *[!A-Za-z0-9._~-]*)
                echo "REDIS_PASSWORD must be letters and digits, as from: openssl rand -hex 24" >&2
                exit 1
              esac
              exec redis-server "$@" --requirepass "$REDISCLI_AUTH"
            - redis
          args: [--appendonly, "yes", --appendfsync, always, --save, "", --maxmemory-policy, noeviction, --maxmemory, {{ quote .Values.redis.maxmemory }}]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: {{ include "bot.secret" . }}, key: REDIS_PASSWORD }
          ports:
            - { name: redis, containerPort: 6379 }
          livenessProbe:
            tcpSocket: { port: redis }
            failureThreshold: 6
          readinessProbe:
            exec: { command: [sh, -c, "redis-cli ping | grep -q PONG"] }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.redis.resources }}
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote .Values.redis.storage }} }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "bot.selector" (list . "bot") | nindent 14 }}
      ports:
        - port: redis
{{- end }}
