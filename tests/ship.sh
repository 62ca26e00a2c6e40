#!/usr/bin/env bash
# Tries each way in which rediag reaches a user: the static binaries, `cargo install` from the
# packaged crate, and `cargo install` from git. It tries what is committed, and needs root or user
# namespaces. Run tests/run.sh once first, and install qemu-user and what scripts/static.sh needs.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The tests of the demo and of a real JVM, Go and Python, with another binary in place of the one just built.
try() {
  cp --remove-destination "$1" "$scratch/under-test"
  REDIAG_UNDER_TEST=$scratch/under-test cargo test --quiet --test suite -- every_demo_plays the_demo_is \
    with_the_agent a_nested_borrow_in_redigo threads_and_greenlets_are_found
}

# Any use of a JDK tool while installing fails.
mkdir "$scratch/no-jdk"
for tool in java javac jar mvn; do ln -s /bin/false "$scratch/no-jdk/$tool"; done
install_with_cargo() {
  (cd "$scratch" && env -u JAVA_HOME PATH="$scratch/no-jdk:$PATH" \
    cargo install --quiet --debug --locked --force --target-dir "$OLDPWD/target" --root installed "$@")
  try "$scratch/installed/bin/rediag"
}

echo '== the static binaries'
scripts/static.sh
mkdir "$scratch/root"
cp target/static/rediag-x86_64 "$scratch/root/rediag"
cp assets/demo/topology-storm.rediag "$scratch/root"
for binary in target/static/rediag-*; do
  (($(stat --format=%s "$binary") < 25000000))
done
status=0
unshare --map-root-user --root="$scratch/root" /rediag report /topology-storm.rediag >"$scratch/report" || status=$?
((status == 1))
grep --quiet 'CLUSTER NODES' "$scratch/report"
try "$scratch/root/rediag"

echo '== arm64, under qemu'
cargo test --quiet --test emulated

echo '== the packaged crate'
cargo package --quiet --no-verify --allow-dirty --target-dir "$scratch"
tar --extract --file "$scratch"/package/rediag-*.crate --directory "$scratch"
install_with_cargo --path "$scratch"/rediag-*/

echo '== git'
install_with_cargo --git "file://$PWD"
