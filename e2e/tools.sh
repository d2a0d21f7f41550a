#!/usr/bin/env bash
# Installs the named tools, or all that the tests need, into one folder, and prints that folder.
#
#   e2e/tools.sh [etcd] [etcdctl] [kind] [kubectl] [kube-apiserver] [helm] [shellcheck]
#                [promtool] [weed] [serf]
#
# On Debian with micromamba they come from conda-forge's and Debian's packages, so a package mirror
# is enough. Anywhere else they come from their makers' releases. Serf, which only the benchmark
# uses, is installed only when it is named.
set -euo pipefail

declare -rA VERSIONS=(
  [etcd]=3.5.16 [etcdctl]=3.5.16 [kind]=0.31.0 [kubectl]=1.34.3 [helm]=3.19.0 [shellcheck]=0.10.0
  [kube-apiserver]=1.34.3 [promtool]=2.53.3 [weed]=4.18 [serf]=0.9.4
)
# conda-forge's etcd, like Debian 12's, is 3.4, and its Prometheus is 2.34.
readonly ETCD_SUITE=trixie PROMTOOL_SUITE=trixie SERF_SUITE=bookworm
here=$(dirname "$(realpath "$0")")
home=${XDG_CACHE_HOME:-$HOME/.cache}/quorate

die() { echo "tools: $*" >&2; exit 1; }

# Each source leaves a file named after the tool somewhere under $work.
from_conda() {
  micromamba create -q -y -p "$work/conda" -c conda-forge "$1=$2" >/dev/null
}

from_debian() {
  local mirror
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" | sed -n 1p)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" \
    >"$work/sources.list"
  # A private source list and state leave the machine's own packages alone.
  local apt=(
    apt-get -qq -o "Dir::Etc::sourcelist=$work/sources.list" -o Dir::Etc::sourceparts=-
    -o "Dir::State::lists=$session/lists" -o "Dir::Cache=$session/cache"
    -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none
  )
  mkdir -p "$session"/{lists/partial,cache}
  "${apt[@]}" update
  (cd "$work" && "${apt[@]}" download "$1" && dpkg -x "$1"_*.deb root)
}

from_packages() {
  case $1 in
    etcd) from_debian etcd-server "$ETCD_SUITE" ;;
    etcdctl) from_debian etcd-client "$ETCD_SUITE" ;;
    promtool) from_debian promtool "$PROMTOOL_SUITE" ;;
    serf) from_debian serf "$SERF_SUITE" ;;
    kubectl) from_conda kubernetes-client "$2" ;;
    kube-apiserver) from_conda kubernetes-server "$2" ;;
    kind | helm) from_conda "kubernetes-$1" "$2" ;;
    shellcheck) from_conda "$1" "$2" ;;
    weed) from_conda seaweedfs "$2" ;;
  esac
}

from_release() {
  local v=v$2 arch url
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  case $1 in
    etcd*) url=github.com/etcd-io/etcd/releases/download/$v/etcd-$v-linux-$arch.tar.gz ;;
    kind) url=github.com/kubernetes-sigs/kind/releases/download/$v/kind-linux-$arch ;;
    kube*) url=dl.k8s.io/release/$v/bin/linux/$arch/$1 ;;
    helm) url=get.helm.sh/helm-$v-linux-$arch.tar.gz ;;
    shellcheck) url=github.com/koalaman/$1/releases/download/$v/$1-$v.linux.$(uname -m).tar.xz ;;
    promtool)
      url=github.com/prometheus/prometheus/releases/download/$v/prometheus-$2.linux-$arch.tar.gz ;;
    weed) url=github.com/seaweedfs/seaweedfs/releases/download/$2/linux_$arch.tar.gz ;;
    serf) die "Serf $2 has no released binary; it is installed only on Debian, with micromamba" ;;
  esac
  if [[ $url == *.tar.* ]]; then
    curl -fsSL -o "$work/archive" "https://$url"
    tar -C "$work" -xf "$work/archive"
  else
    curl -fsSL -o "$work/$1" "https://$url"
  fi
}

install_tool() {
  local tool=$1 version=${VERSIONS[$1]} work=$session/$1
  [[ -x $home/bin/$tool && -e $home/installed/$tool-$version ]] && return
  echo "tools: installing $tool" >&2
  mkdir -p "$work"
  if grep -qsx ID=debian /etc/os-release && command -v micromamba >/dev/null; then
    from_packages "$tool" "$version" >&2
  else
    from_release "$tool" "$version" >&2
  fi
  install "$(find "$work" -type f -name "$tool" -size +1M -print -quit)" "$home/bin/$tool"
  rm -f "$home/installed/$tool"-*
  touch "$home/installed/$tool-$version"
}

(($#)) || set -- etcd etcdctl kind kubectl kube-apiserver helm shellcheck promtool weed
for tool; do
  [[ -v VERSIONS[$tool] ]] || die "no tool '$tool'; choose from: ${!VERSIONS[*]}"
done
mkdir -p "$home"/{bin,installed}
exec 9>"$home/tools.lock"
flock 9
session=$(mktemp -d -p "$home")
trap 'rm -rf "$session"' EXIT
for tool; do
  install_tool "$tool"
  if [[ $tool == kind ]]; then install -C "$here/kind/files/docker" "$home/bin/"; fi
done
echo "$home/bin"
