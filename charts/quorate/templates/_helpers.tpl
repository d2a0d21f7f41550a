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
