#!/usr/bin/env bash
# Manages the kind cluster for the demo, the tests and the benchmark.
#
#   e2e/kind/cluster.sh up | load [IMAGE] | down
#
# It reads and writes no kubeconfig but its own, so no other cluster can be touched.
set -euo pipefail

readonly KUBERNETES_VERSION=1.34.3
readonly STOCK_IMAGE=kindest/node:v$KUBERNETES_VERSION
readonly PULL_SECONDS=300 HEALTHY_SECONDS=120
readonly CLUSTER=${QUORATE_CLUSTER:-quorate}
here=$(dirname "$(realpath "$0")")
export KUBECONFIG=${QUORATE_KUBECONFIG:-$(realpath -m "$here/../../target/kind/kubeconfig")}

log() { echo "cluster: $*" >&2; }
die() { log "$*"; exit 1; }
ask() { kubectl --context "kind-$CLUSTER" --request-timeout 20s "$@"; }

node_image() {
  if [[ ${QUORATE_NODE_IMAGE:-} ]]; then
    echo "$QUORATE_NODE_IMAGE"
  elif [[ $(docker images -q "$STOCK_IMAGE") ]] ||
    timeout "$PULL_SECONDS" docker pull -q "$STOCK_IMAGE" &>/dev/null; then
    echo "$STOCK_IMAGE"
  else
    log "cannot pull $STOCK_IMAGE, so using a node image built from packages"
    "$here/node-image.sh" "$KUBERNETES_VERSION"
  fi
}

# Replaces the file in one step, since a test may be reading it.
write_kubeconfig() {
  (umask 077 && kind get kubeconfig --name "$CLUSTER" >"$KUBECONFIG.new") &&
    mv "$KUBECONFIG.new" "$KUBECONFIG"
}

is_healthy() {
  write_kubeconfig && ask wait nodes --all --for condition=Ready --timeout 0 &&
    ask -n kube-system wait deployment/coredns --for condition=Available --timeout 0
}

await_health() {
  local deadline=$((SECONDS + HEALTHY_SECONDS))
  until is_healthy &>/dev/null; do
    ((SECONDS < deadline)) || return 1
    sleep 1
  done
}

# An interrupted test may have left a node stopped, which is cheaper to start than to replace.
reuse() {
  local nodes
  mapfile -t nodes < <(kind get nodes -q --name "$CLUSTER")
  ((${#nodes[@]} == $(grep -c 'role:' "$here/cluster.yaml"))) &&
    docker start "${nodes[@]}" >/dev/null &&
    [[ $(docker exec "${nodes[0]}" cat /kind/version) == "v$KUBERNETES_VERSION" ]] &&
    await_health
}

up() {
  local image
  reuse && return
  image=$(node_image)
  down
  kind create cluster --name "$CLUSTER" --image "$image" --config "$here/cluster.yaml"
  await_health || die "the nodes or DNS of $CLUSTER were not ready in $HEALTHY_SECONDS s"
}

down() { kind delete cluster -q --name "$CLUSTER"; }

[[ ${1:-} =~ ^(up|load|down)$ ]] || die "usage: cluster.sh up | load [IMAGE] | down"
PATH=$("$here/../tools.sh" kind kubectl):$PATH
docker info >/dev/null || die "needs a running Docker daemon"
mkdir -p "$(dirname "$KUBECONFIG")"
case $1 in
  up) up ;;
  load) kind load docker-image -q --name "$CLUSTER" "${2:-localhost/quorate:dev}" ;;
  down) down && rm -f "$KUBECONFIG" ;;
esac
