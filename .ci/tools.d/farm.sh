#!/usr/bin/env bash
# Installs what the farm's tests need: a Docker engine, compose, and static
# builds of the servers, from which the tests make images.
set -euo pipefail

# shellcheck source=../conda.sh
source "$(dirname "$0")/../conda.sh"
dir=$tools/farm
ours=$(cd "$(dirname "$0")/../.." && pwd)/go.mod
mkdir -p "$dir/bin"

packages=(docker.io tini iptables iproute2 busybox-static)
if [ "$(dpkg-query -W -f='${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -c '^installed$')" != ${#packages[@]} ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

conda_install farm/compose docker-compose=5.5.1

# build NAME PACKAGE VERSION [GO.MOD] makes a program in a module of its own. One that
# starts from our go.mod shares its compiled packages with "make dist".
build() {
  local module=$dir/$1-$3
  if [ ! -x "$module/$1" ]; then
    mkdir -p "$module"
    (
      cd "$module"
      if [ -n "${4:-}" ]; then cp "$4" "${4%.mod}.sum" .; fi
      [ -f go.mod ] || go mod init "build-$1"
      go get -tool "$2@$3"
      CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o "$1.part" "$2"
      mv "$1.part" "$1"
    )
  fi
  ln -f "$module/$1" "$dir/bin/$1"
}

build nats-server github.com/nats-io/nats-server/v2 v2.15.3 "$ours"
build etcd go.etcd.io/etcd/server/v3 v3.7.4 "$ours"
build etcdctl go.etcd.io/etcd/etcdctl/v3 v3.7.4 "$ours"
build etcdutl go.etcd.io/etcd/etcdutl/v3 v3.7.4 "$ours"
if [ -n "${FLOTILLA_TEST_LONG:-}" ]; then
  build jaeger github.com/jaegertracing/jaeger/cmd/all-in-one v1.75.0
fi
