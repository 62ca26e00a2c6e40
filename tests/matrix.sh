#!/usr/bin/env bash
# Runs the tests on other servers, JDKs and Pythons, which micromamba fetches from conda-forge,
# and on other releases of Go.
#
#   tests/matrix.sh                      all of them
#   tests/matrix.sh valkey-server=9      one of them
#
# Run tests/run.sh once first, for what the tests always need.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || set -- redis-server=6.2 redis-server=8 valkey-server=9 openjdk=8 openjdk=25 \
  python=3.12 python=3.13 python=3.14 go=1.22.12 go=1.23.12 go=1.24.13 go=1.25.14 go=1.27.5
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-6}

failed=()
for package in "$@"; do
  prefix=$PWD/target/matrix/${package/=/-}
  [[ -d $prefix || $package == go=* ]] ||
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$package"
  echo "== $package"
  if [[ $package == openjdk=* ]]; then
    home=$(dirname "$(dirname "$(realpath "$prefix/bin/java")")")
    JAVA_HOME=$home cargo test --test suite -- agent:: pools:: import_dumps:: lettuce:: || failed+=("$package")
  elif [[ $package == python=* ]]; then
    # The applications' environment belongs to the Python that made it.
    rm -rf target/tmp/installed/python{,-older}
    PATH=$prefix/bin:$PATH cargo test --test suite -- python:: || failed+=("$package")
    rm -rf target/tmp/installed/python{,-older}
  elif [[ $package == go=* ]]; then
    programs=$(tests/go-toolchain.sh "${package#go=}")
    flags=${GOFLAGS:-}
    [[ $package != go=1.2[2-5].* ]] || flags+=" -modfile=older.mod"
    PATH=$programs:$PATH GOROOT='' GOTOOLCHAIN=local GOFLAGS=$flags cargo test --test suite -- go:: ||
      failed+=("$package")
  else
    PATH=$prefix/bin:$PATH cargo test --test suite || failed+=("$package")
  fi
done

if ((${#failed[@]})); then
  echo "Failed on: ${failed[*]}" >&2
  exit 1
fi
