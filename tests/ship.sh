#!/usr/bin/env bash
# Tries each way in which rediag reaches a user: the static binary, `cargo install` from the
# packaged crate, and `cargo install` from git. It tries what is committed, and needs root or user
# namespaces. Run tests/run.sh once first.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The tests of the demo and of a real JVM, with another binary in place of the one just built.
try() {
  REDIAG_UNDER_TEST=$1 cargo test --quiet --test suite -- every_demo_plays the_demo_is with_the_agent
}

# Any use of a JDK tool while installing fails.
mkdir "$scratch/no-jdk"
for tool in java javac jar mvn; do ln -s /bin/false "$scratch/no-jdk/$tool"; done
install_with_cargo() {
  (cd "$scratch" && env -u JAVA_HOME PATH="$scratch/no-jdk:$PATH" \
    cargo install --quiet --debug --locked --force --target-dir "$OLDPWD/target" --root installed "$@")
  try "$scratch/installed/bin/rediag"
}

echo '== the static binary'
host=$(rustc --print host-tuple)
RUSTFLAGS='-C target-feature=+crt-static' cargo build --profile dist --target "$host"
mkdir "$scratch/root"
cp "target/$host/dist/rediag" assets/demo/topology-storm.rediag "$scratch/root"
size=$(stat --format=%s "$scratch/root/rediag")
echo "$size bytes"
((size < 20000000))
status=0
unshare --map-root-user --root="$scratch/root" /rediag report /topology-storm.rediag >"$scratch/report" || status=$?
((status == 1))
grep --quiet 'CLUSTER NODES' "$scratch/report"
try "$scratch/root/rediag"

echo '== the packaged crate'
cargo package --quiet --no-verify --allow-dirty --target-dir "$scratch"
tar --extract --file "$scratch"/package/rediag-*.crate --directory "$scratch"
install_with_cargo --path "$scratch"/rediag-*/

echo '== git'
install_with_cargo --git "file://$PWD"
