#!/usr/bin/env bash
# Writes the files that follow from the resource types and the chart. With --check, it changes
# nothing, and fails if any is out of date.
#
#   deploy/generate.sh CRDGEN_BINARY [--check]
set -euo pipefail

crdgen=$(realpath "${1:?usage: generate.sh CRDGEN_BINARY [--check]}")
mode=${2:-}
cd "$(dirname "$0")/.."

# emit FILE COMMAND...
emit() {
  local text
  text=$("${@:2}")
  if [[ $mode != --check ]]; then
    echo "$text" >"$1"
  elif ! diff -u "$1" - <<<"$text"; then
    echo "$1 is out of date: run \`make generate\`" >&2
    exit 1
  fi
}

notice() {
  echo "# Generated from charts/quorate by \`make generate\`. Do not edit."
}

render() {
  helm template quorate charts/quorate --namespace quorate-system "$@" | grep -v '^# '
}

plain_manifest() {
  notice
  cat <<'YAML'
apiVersion: v1
kind: Namespace
metadata:
  name: quorate-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
YAML
  render
}

# monitoring VALUE TEMPLATE
monitoring() {
  notice
  render --set "monitoring.$1.enabled=true" --show-only "templates/$2.yaml"
}

# The ConfigMap's one entry.
dashboard() {
  monitoring dashboard dashboard | sed '1,/^  quorate.json:/d; s/^    //'
}

emit crds/quorate.yaml "$crdgen"
emit charts/quorate/files/crds.yaml "$crdgen"
emit deploy/install.yaml plain_manifest
emit deploy/monitoring/pod-monitors.yaml monitoring podMonitors pod-monitors
emit deploy/monitoring/rules.yaml monitoring rules rules
emit deploy/monitoring/dashboard.json dashboard
