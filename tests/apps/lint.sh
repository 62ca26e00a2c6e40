#!/usr/bin/env bash
# Runs the usual linters over the Node, Python and Go applications. Maven lints the Java ones.
set -euo pipefail
cd "$(dirname "$0")"
tools=${CARGO_TARGET_DIR:-$PWD/../../target}/tmp/linters
mkdir -p "$tools"

cp -r node "$tools"
cp queues/*.js "$tools/node"
(cd "$tools/node" && npm install --silent --no-package-lock --no-audit && npx eslint .)

python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8
"$tools/python/bin/ruff" check --no-cache --config python/ruff.toml python queues
"$tools/python/bin/ruff" format --no-cache --check --config python/ruff.toml python queues

for module in */go.mod; do
  (cd "$(dirname "$module")" && diff /dev/null <(gofmt -d .) && go vet ./...)
done
