{{- with $options := .Values.monitoring.rules }}
{{- if .enabled }}
{{- $disabled := .disabled | default list }}
{{- $unknown := $disabled }}
{{- $groups := list }}
{{- range ($.Files.Get "files/rules.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range .rules }}
    {{- $unknown = without $unknown .alert }}
    {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $options.runbookURL (lower .alert)) }}
    {{- if not (has .alert $disabled) }}
      {{- $rules = append $rules . }}
    {{- end }}
  {{- end }}
  {{- $groups = append $groups (set . "rules" $rules) }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "monitoring.rules.disabled: there is no alert called %s" (join " or " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "quorate.monitoringMetadata" (list $ "quorate" .) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
