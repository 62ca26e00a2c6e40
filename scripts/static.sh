#!/usr/bin/env bash
# Builds one file for each kind of processor, which runs on any Linux: target/static/rediag-ARCH.
#
#   scripts/static.sh           for x86_64 and aarch64
#   scripts/static.sh x86_64    for one of them
#
# It needs rustup and, for a processor other than this host's, a C compiler for that one. On Debian
# for x86-64, that is the packages gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || set -- x86_64 aarch64
mkdir -p target/static
for processor in "$@"; do
  target=$processor-unknown-linux-gnu
  compiler=$processor-linux-gnu-gcc
  [[ $processor != "$(uname -m)" ]] || compiler=cc
  command -v "$compiler" >/dev/null || {
    echo "$0: $compiler is not installed" >&2
    exit 1
  }
  rustup --quiet target add "$target"
  RUSTFLAGS="-C target-feature=+crt-static -C linker=$compiler" \
    cargo build --locked --profile dist --target "$target" --target-dir target
  cp --remove-destination "target/$target/dist/rediag" "target/static/rediag-$processor"
  wc --bytes "target/static/rediag-$processor"
done
