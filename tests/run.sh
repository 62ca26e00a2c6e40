#!/usr/bin/env bash
# Installs what the tests need on Debian or Ubuntu, then runs the format check, the linters and
# every test. Arguments go to `cargo test`.
#
# With --quick it installs nothing, and runs only the tests that need no server and no JVM.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ${1:-} == --quick ]]; then
  # A few tests are long, and must not be the last to start.
  RUST_TEST_THREADS=${RUST_TEST_THREADS:-16} exec cargo test --locked --lib --test quick "${@:2}"
fi

packages=(
  build-essential
  chromium
  faketime
  iproute2
  maven
  nftables
  nutcracker
  openjdk-17-jdk-headless
  openssh-client
  openssh-server
  openssl
  python3-venv
  redis-server
  redis-tools
  shellcheck
)

# These often come from their makers, and not from the distribution.
command -v go >/dev/null || packages+=(golang-go)
command -v npm >/dev/null || packages+=(npm)

install_packages() {
  local package missing=() as_root=()
  for package in "${packages[@]}"; do
    dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

install_packages
# The newest go-redis needs a newer Go than most distributions have.
if ! printf '%s\n' go1.26 "$(go env GOVERSION)" | sort --version-sort --check=quiet; then
  PATH=$(tests/go-toolchain.sh 1.26.8):$PATH
  unset GOROOT
fi
if ! cargo clippy --version >/dev/null || ! cargo fmt --version >/dev/null; then
  rustup component add clippy rustfmt
fi

cargo fmt --check
shellcheck .ci/run src/sources/agent/remote/start.sh scripts/*.sh tests/*.sh tests/apps/lint.sh
tests/apps/lint.sh
REDIAG_DENY_C_WARNINGS=1 cargo clippy --locked --all-targets --all-features -- --deny warnings
# The library alone builds, and brings nothing of the console with it.
cargo clippy --locked --no-default-features -- --deny warnings
if cargo tree --locked --no-default-features --edges normal | grep -E 'clap|ratatui|zstd'; then
  exit 1
fi
RUSTDOCFLAGS='--deny warnings' cargo doc --locked --no-deps --lib
# The tests mostly wait for servers, so more of them can run at once than there are cores.
RUST_TEST_THREADS=${RUST_TEST_THREADS:-6} cargo test --locked "$@"
