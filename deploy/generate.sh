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

plain_manifest() {
  cat <<'YAML'
# Generated from charts/quorate by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: quorate-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
YAML
  helm template quorate charts/quorate --namespace quorate-system | grep -v '^# '
}

emit crds/quorate.yaml "$crdgen"
emit charts/quorate/files/crds.yaml "$crdgen"
emit deploy/install.yaml plain_manifest
