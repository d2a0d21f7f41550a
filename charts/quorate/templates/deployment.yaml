{{- $image := printf "%s:%v" .Values.image.repository .Values.image.tag -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "quorate.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  # One works, and the others stand by.
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "quorate.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quorate.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: quorate-operator
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- toYaml (dict $field .) | nindent 6 }}
      {{- end }}
      {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "quorate.labels" . | nindent 20 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ $image | quote }}
          command: [quorate-operator]
          args:
            - --image={{ $image }}
            - --cluster-domain={{ .Values.clusterDomain }}
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- with (.Values.members).fsGroup }}
            - --fs-group={{ int64 . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: RUST_LOG
              value: {{ .Values.logLevel | quote }}
          ports:
            - name: probe
              containerPort: 8081
          startupProbe:
            httpGet: {path: /livez, port: probe}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /livez, port: probe}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probe}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
