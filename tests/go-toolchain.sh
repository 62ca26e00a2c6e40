#!/usr/bin/env bash
# Prints the folder of the programs of one release of Go, such as 1.26.8. Any older Go can fetch it,
# since Go publishes its toolchains as modules.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")/target/go-$1

if [[ ! -d $root ]]; then
  # Away from any go.mod.
  cd /
  module=golang.org/toolchain@v0.0.1-go$1.$(go env GOOS)-$(go env GOARCH)
  go mod download "$module"
  mkdir -p "$root.part"
  cp -r --no-preserve=mode "$(go env GOMODCACHE)/$module/." "$root.part"
  # A module's files have no modes.
  chmod -R +x "$root.part/bin" "$root.part/pkg/tool"
  mv "$root.part" "$root"
fi
echo "$root/bin"
