#!/usr/bin/env bash
# The end of `make demo`: starts the example store on the kind cluster, and uses it with etcdctl.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$(e2e/tools.sh kubectl etcdctl)
certificates=$PWD/target/kind/kv-client
export PATH=$tools:$PATH KUBECONFIG=$PWD/target/kind/kubeconfig
export ETCDCTL_CACERT=$certificates/ca.crt ETCDCTL_CERT=$certificates/tls.crt
export ETCDCTL_KEY=$certificates/tls.key

show() { echo "\$ $*"; "$@"; }

show kubectl apply -f deploy/examples/paxos-store.yaml
show kubectl wait paxosstore/kv --for condition=Ready --timeout 3m
show kubectl get paxosstores,pods

umask 077
mkdir -p "$certificates"
for file in ca.crt tls.crt tls.key; do
  kubectl get secret kv-client -o "go-template={{index .data \"$file\" | base64decode}}" \
    >"$certificates/$file"
done

# A port-forward can end with its first connection, so each command gets its own.
show_through_forward() (
  # Port 0 takes a free one, which the first line of output names.
  exec 3< <(exec kubectl port-forward service/kv --address 127.0.0.1 :2379 2>/dev/null)
  forward=$!
  trap 'kill "$forward" 2>/dev/null || true' EXIT
  read -r -t 30 _ _ address _ <&3 || { echo "kubectl could not forward a port" >&2; exit 1; }
  ETCDCTL_ENDPOINTS=https://$address show "$@"
)
show_through_forward etcdctl put greeting hello
show_through_forward etcdctl get greeting

cat <<TEXT

The store is running. To go on:

  export PATH=$tools:\$PATH KUBECONFIG=$KUBECONFIG
  export ETCDCTL_CACERT=$ETCDCTL_CACERT
  export ETCDCTL_CERT=$ETCDCTL_CERT ETCDCTL_KEY=$ETCDCTL_KEY
  export ETCDCTL_ENDPOINTS=https://127.0.0.1:2379
  kubectl port-forward service/kv 2379 &
  etcdctl get greeting

Destroy a member and its volume, and watch the store rebuild it:

  kubectl delete pvc/data-kv-store-1 pod/kv-store-1
  kubectl events --for paxosstore/kv --watch

Remove everything with: e2e/kind/cluster.sh down
TEXT
