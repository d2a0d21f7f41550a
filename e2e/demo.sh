#!/usr/bin/env bash
# The end of `make demo`: starts the four examples on the kind cluster, uses the store with etcdctl,
# and then breaks each example. `quorate` must be on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$(e2e/tools.sh kubectl etcdctl)
certificates=$PWD/target/kind/kv-client reports=target/reports
export PATH=$tools:$PATH KUBECONFIG=$PWD/target/kind/kubeconfig
export ETCDCTL_CACERT=$certificates/ca.crt ETCDCTL_CERT=$certificates/tls.crt
export ETCDCTL_KEY=$certificates/tls.key

show() { printf '\n$ %s\n' "$*"; "$@"; }

for example in deploy/examples/*.yaml; do
  kubectl patch --local -f "$example" --type merge -p '{"spec": {"faultInjection": true}}' -o yaml |
    kubectl apply -f -
done
show kubectl wait quorate --all --for condition=Ready --timeout 5m
show quorate status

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

mkdir -p "$reports"
wreck() {
  printf "\n$ quorate chaos %s --fault '%s'\n" "$1" "$2"
  quorate chaos "$1" --fault "$2" --report "$reports/$1.html"
}
wreck kv 'lose-volume any'
wreck ledger 'lie any'
wreck rentals 'lie replica and kill leader'
wreck mesh 'partition any'

cat <<TEXT

All four have healed, and are still running. To go on:

  export PATH=$(dirname "$(command -v quorate)"):$tools:\$PATH KUBECONFIG=$KUBECONFIG
  quorate dashboard &
  quorate chaos kv --duration 1m

For etcd's clients:

  export ETCDCTL_CACERT=$ETCDCTL_CACERT
  export ETCDCTL_CERT=$ETCDCTL_CERT ETCDCTL_KEY=$ETCDCTL_KEY
  export ETCDCTL_ENDPOINTS=https://127.0.0.1:2379
  kubectl port-forward service/kv 2379 &
  etcdctl get greeting

Remove everything with: e2e/kind/cluster.sh down
TEXT
