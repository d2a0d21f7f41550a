{{- /* Lays out the rows of files/dashboard.yaml, three panels abreast, in Grafana's format. */}}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
{{- $file := $.Files.Get "files/dashboard.yaml" | fromYaml }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- $y := 0 }}
{{- range $file.rows }}
  {{- $place := dict "x" 0 "y" $y "w" 24 "h" 1 }}
  {{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" "row" "title" .title "gridPos" $place) }}
  {{- range $index, $it := .panels }}
    {{- $place := dict "x" (mul 8 (mod $index 3)) "y" (add $y 1 (mul 8 (div $index 3))) "w" 8 "h" 8 }}
    {{- $panel := dict "id" (add1 (len $panels)) "type" "timeseries" "title" .title "gridPos" $place "datasource" $source }}
    {{- $_ := set $panel "targets" (list (dict "refId" "A" "expr" .expr "legendFormat" .legend)) }}
    {{- $_ := set $panel "fieldConfig" (dict "defaults" (dict "unit" (.unit | default "short") "min" 0)) }}
    {{- $panels = append $panels (mergeOverwrite $panel (.grafana | default dict)) }}
  {{- end }}
  {{- $y = add $y 1 (mul 8 (div (add 2 (len .panels)) 3)) }}
{{- end }}
{{- $variables := list (dict "name" "datasource" "type" "datasource" "query" "prometheus") }}
{{- range $file.variables }}
  {{- $variables = append $variables (merge . (dict "type" "query" "datasource" $source "refresh" 2 "sort" 1)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "quorate.monitoringMetadata" (list $ "quorate-dashboard" .) | nindent 2 }}
data:
  quorate.json: |
    {{- merge (dict "panels" $panels "templating" (dict "list" $variables)) $file.grafana | toPrettyJson | nindent 4 }}
{{- end }}
{{- end }}
