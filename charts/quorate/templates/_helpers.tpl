{{- define "quorate.labels" -}}
app.kubernetes.io/name: quorate-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The names are fixed, so that a second operator cannot be installed to fight the first. */}}
{{- define "quorate.metadata" -}}
name: quorate-operator
labels:
  {{- include "quorate.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the root, a name, and the object's part of .Values.monitoring. */}}
{{- define "quorate.monitoringMetadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- merge (dict) ((index . 2).labels | default dict) (include "quorate.labels" $root | fromYaml) | toYaml | nindent 2 }}
{{- end }}
