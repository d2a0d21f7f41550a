#!/usr/bin/env bash
# Runs an etcd client's own test suite, unmodified, and prints its results.
#
#   e2e/suites/run.sh etcd3gw|aetcd|etcd-client etcd|PATH_OF_QUORATE [PaxosStore|BftCluster]
#
# In a BftCluster one replica lies throughout, and the status at the end shows that it has.
#
# Some tests ignore their settings and dial localhost:2379, and all wipe keys. So the server and the
# suite get a network of their own, and a process tree that ends with this script.
set -euo pipefail

readonly SUITE=${1:?which suite?} SERVER=${2:?which server?} KIND=${3:-PaxosStore}
readonly AETCD=aetcd-1.0.0 ETCD_CLIENT=0.21.1 URL=http://127.0.0.1:2379
here=$(dirname "$(realpath "$0")")
home=${XDG_CACHE_HOME:-$HOME/.cache}/quorate/suites
python=$here/python.sh

install_python_suites() {
  "$python" -c ''
  [[ -d $home/$AETCD ]] && return
  # Its tests are only in its source archive.
  "$python" -m pip download -q --no-deps --no-binary aetcd -d "$home" "${AETCD/-/==}"
  tar -C "$home" -xf "$home/$AETCD.tar.gz"
}

build_rust_suite() (
  # The Makefile's static linking is not for this build.
  unset CARGO_BUILD_TARGET CARGO_TARGET_DIR
  export RUSTFLAGS=
  cd "$home"
  if [[ ! -d etcd-client-$ETCD_CLIENT ]]; then
    cargo info -q "etcd-client@$ETCD_CLIENT" >/dev/null
    tar -xf "$(find "${CARGO_HOME:-$HOME/.cargo}/registry/cache" -name "etcd-client-$ETCD_CLIENT.crate" -print -quit)"
  fi
  printf '#!/bin/sh\nexec "%s" -m grpc_tools.protoc "$@"\n' "$python" | install /dev/stdin protoc
  cd "etcd-client-$ETCD_CLIENT"
  PROTOC=$home/protoc CARGO_PROFILE_DEV_DEBUG=false cargo test --test client --test namespace --no-run 2>&1 |
    tee -a /dev/stderr | sed -n 's/^ *Executable .*(\(.*\))$/\1/p' >executables
)

# The Rust suite expects tokens that last two seconds, and a root user.
start_server() {
  local token_seconds=300
  [[ $SUITE == etcd-client ]] && token_seconds=2
  if [[ $SERVER == etcd ]]; then
    etcd --data-dir "$work/data" --auth-token-ttl "$token_seconds" &>"$work/log" &
  else
    printf '{"apiVersion": "quorate.dev/v1alpha1", "kind": "%s", "metadata": {"name": "kv"},
      "spec": {"clientSecurity": "Plaintext", "tokenRetention": "%ss", "faultInjection": true, "paused": true}}' \
      "$KIND" "$token_seconds" >"$work/kv.json"
    "$SERVER" run -f "$work/kv.json" --dir "$work/data" --port 2379 &>"$work/log" &
  fi
  until etcdctl endpoint health &>/dev/null && { [[ $SERVER == etcd ]] || grep -q 'is ready' "$work/log"; }; do
    ((SECONDS < 150)) || { cat "$work/log" >&2; exit 1; }
    sleep 0.2
  done
  if [[ $KIND == BftCluster ]]; then
    "$SERVER" fault kv kv-replica-3 lie --for 1h --dir "$work/data"
  fi
  if [[ $SUITE == etcd-client ]]; then
    etcdctl user add root:rootpwd && etcdctl user grant-role root root
  fi
}

run_suite() {
  local pytest=("$python" -m pytest -q -rA --tb=short --show-capture=no -p no:cacheprovider)
  case $SUITE in
    etcd3gw) TOOZ_TEST_HTTP_URL=$URL "${pytest[@]}" --pyargs etcd3gw.tests.test_etcd3gw ;;
    # The test that is left out stops processes by name.
    aetcd) TEST_ETCD_HTTP_URL=$URL "${pytest[@]}" --no-cov -k 'not serializable' "$home/$AETCD/tests/integration" ;;
    etcd-client) cd "$home/etcd-client-$ETCD_CLIENT" && xargs -I '{}' timeout 300 '{}' <executables ;;
  esac
}

if [[ ${work:-} && ${4:-} == isolated ]]; then
  ip link set lo up
  cd "$work"
  start_server
  # The caller judges the results, since a failure may be expected.
  run_suite || true
  [[ $SERVER == etcd ]] || "$SERVER" status kv --dir "$work/data"
  exit
fi

mkdir -p "$home"
PATH=$("$here/../tools.sh" etcd etcdctl):$PATH
{
  flock 9
  install_python_suites
  if [[ $SUITE == etcd-client ]]; then build_rust_suite; fi
} 9>"$home/lock" >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
work=$work no_proxy='*' NO_PROXY='*' unshare --map-root-user --net --pid --fork --kill-child --mount-proc \
  "$here/run.sh" "$SUITE" "$SERVER" "$KIND" isolated
