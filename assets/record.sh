#!/usr/bin/env bash
# Records the three demos again from real labs, then redraws what is made from them: the console's
# snapshots, the README's picture and the example report.
# It needs redis-server or valkey-server on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build
rediag=${CARGO_TARGET_DIR:-target}/debug/rediag

for playbook in topology-storm cross-slot-mget pool-deadlock; do
  exec {lab}< <(exec "$rediag" lab "$playbook" --for 3m)
  lab_pid=$!
  # The lab prints the command line that sees it.
  while read -r -u "$lab" program arguments && [[ $program != rediag ]]; do :; done
  rm -f "assets/demo/$playbook.rediag"
  xargs "$rediag" record --for 40s -o "assets/demo/$playbook.rediag" <<<"$arguments"
  chmod 644 "assets/demo/$playbook.rediag"
  kill "$lab_pid"
  wait "$lab_pid"
done

# Its status is 1, since there is a finding.
"$rediag" report assets/demo/pool-deadlock.rediag --redact --force -o assets/example-report.html ||
  (($? == 1))
chmod 644 assets/example-report.html

INSTA_UPDATE=always cargo test --lib console::
