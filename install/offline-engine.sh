#!/usr/bin/env bash
# A private Docker engine, a base image and a wheelhouse, for Debian machines that reach package mirrors but no
# image registry. Needs root, docker.io, debootstrap, g++, and micromamba for conda-forge's builds of Python.
#
#   eval "$(install/offline-engine.sh start DIR)"    # sets DOCKER_HOST, HASHBENCH_BASE_IMAGE, HASHBENCH_WHEELHOUSE
#   install/offline-engine.sh stop DIR
#
# WITHOUT_LIBRARY="lorann torch" leaves those libraries out: the first takes minutes to compile, and the second is 3 GB.
# Keep DIR short: it holds sockets, whose paths are limited to about 100 characters.
set -euo pipefail
shopt -s inherit_errexit

[ $# -eq 2 ] || { echo "usage: $0 start|stop DIR" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
dir=$(realpath -m "$2")
image=hashbench-debian:local
default_version=$(sed -n 's/^ARG BASE_IMAGE=.*python:\(.*\)-slim$/\1/p' "$here/Dockerfile")
export DOCKER_HOST="unix://$dir/sock"

is_daemon_running() { docker info >/dev/null 2>&1; }

start_daemon() {
  rm -f "$dir/pid" "$dir/exec/containerd/containerd.pid" # what a killed daemon leaves
  # No bridge and no firewall rules: the machine's network is left alone.
  setsid dockerd --iptables=false --ip-forward=false --ip-masq=false --bridge=none \
    --data-root "$dir/root" --exec-root "$dir/exec" --pidfile "$dir/pid" -H "$DOCKER_HOST" \
    </dev/null >"$dir/log" 2>&1 &
  for _ in $(seq 120); do
    is_daemon_running && return
    sleep 0.5
  done
  tail "$dir/log"
  return 1
}

# Prints the Python version that the method in directory $1 declares, or else the default.
get_python_version() {
  sed -n 's/^python: *"\([0-9.]*\)".*/\1/p' "$1/config.yml" | grep . || echo "$default_version"
}

# Writes the requirements of all the bundled methods, to a file for each Python version.
write_requirements() {
  rm -rf "$dir/requirements" && mkdir "$dir/requirements"
  for file in "$here"/../algorithms/*/requirements.txt; do
    grep --no-filename --invert-match --line-regexp --fixed-strings "$(tr ' ' '\n' <<<"${WITHOUT_LIBRARY:-}")" \
      "$here/requirements.txt" "$file" >>"$dir/requirements/$(get_python_version "$(dirname "$file")")"
  done
}

import_image() {
  local rootfs=$dir/rootfs
  rm -rf "$rootfs"
  # lorann's wheel needs libgomp1, which an image cannot install offline.
  debootstrap --variant=minbase --include=libgomp1 bookworm "$rootfs" >"$dir/debootstrap.log"
  rm -r "$rootfs"/var/cache/apt/archives/*.deb "$rootfs/var/lib/apt/lists"
  for version in "${versions[@]}"; do
    cp --archive "$dir/python$version" "$rootfs/usr/local/"
    # A script, since a venv that is made through a link would not find the standard library.
    printf '#!/bin/sh\nexec /usr/local/python%s/bin/python3 "$@"\n' "$version" |
      install /dev/stdin "$rootfs/usr/local/bin/python$version"
  done
  ln -s "python$default_version" "$rootfs/usr/local/bin/python3"
  tar -C "$rootfs" -c . | docker import - "$image"
  rm -rf "$rootfs"
}

# `pip wheel` downloads wheels, and compiles those of hnswlib and lorann, which have none.
collect_wheels() {
  for version in "${versions[@]}"; do
    collected=$dir/collected-$(cat "$here/constraints.txt" "$dir/requirements/$version" | sha256sum | cut -c 1-16)
    [ -e "$collected" ] || "$dir/python$version/bin/python" -m pip wheel --quiet --no-cache-dir --only-binary :all: \
      --no-binary hnswlib,lorann --find-links "$dir/wheels" --wheel-dir "$dir/wheels" \
      --constraint "$here/constraints.txt" --requirement "$dir/requirements/$version"
    touch "$collected"
  done
}

case $1 in
  start)
    mkdir -p "$dir/wheels"
    {
      is_daemon_running || start_daemon
      write_requirements
      mapfile -t versions < <(ls "$dir/requirements")
      for version in "${versions[@]}"; do
        [ -e "$dir/python$version" ] ||
          micromamba create --yes --quiet --prefix "$dir/python$version" --channel conda-forge "python=$version" pip
      done
      collect_wheels &
      collector=$!
      docker image inspect "$image" >/dev/null 2>&1 || import_image
      wait "$collector"
    } >&2
    printf 'export DOCKER_HOST=%q HASHBENCH_BASE_IMAGE=%q HASHBENCH_WHEELHOUSE=%q\n' \
      "$DOCKER_HOST" "$image" "$dir/wheels"
    ;;
  stop)
    pid=$(cat "$dir/pid")
    kill "$pid"
    while [ -e "$dir/pid" ] && kill -0 "$pid" 2>/dev/null; do sleep 0.2; done
    ;;
  *)
    echo "usage: $0 start|stop DIR" >&2
    exit 2
    ;;
esac
