{{- with .Values.monitoring.podMonitors }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "quorate.monitoringMetadata" (list $ "quorate-operator" .) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "quorate.labels" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: probe
      interval: {{ .interval }}
      # A condition's `namespace` is that of its resource.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: quorate-operator}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "quorate.monitoringMetadata" (list $ "quorate-members" .) | nindent 2 }}
spec:
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: quorate-operator
  podMetricsEndpoints:
    - port: probe
      interval: {{ .interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: quorate-members}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance]
          targetLabel: name
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: role
        # A pod has its kind in lower case. These spell it as the operator's metrics do.
        {{- range splitList "\n---\n" ($.Files.Get "files/crds.yaml") }}
        {{- $kind := (fromYaml .).spec.names.kind }}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
          regex: {{ lower $kind }}
          targetLabel: kind
          replacement: {{ $kind }}
        {{- end }}
      # quorate_request_seconds has a `kind` of its own, read or write, which the above displaces.
      metricRelabelings:
        - {action: replace, sourceLabels: [exported_kind], targetLabel: operation}
        - {action: labeldrop, regex: exported_kind}
{{- end }}
{{- end }}
