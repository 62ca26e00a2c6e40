#!/usr/bin/env bash
# Makes recorded cases from real servers, with this machine's names and paths taken out.
#
#   tests/record.sh                        the incident and the healthy twin of every playbook
#   tests/record.sh hot-key big-key        those of some playbooks, new ones included
#   tests/record.sh hot-key/healthy        one case
#   tests/record.sh hot-key/other=FILE     a case from a recording or a text file that you made
#   tests/record.sh demos                  the demos, and the pictures and the report made from them
#
# Run tests/run.sh once first, for the servers and the applications that it needs.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)

REDIAG_CALLED_FROM=$PWD cargo test --quiet --manifest-path "$project/Cargo.toml" --test record -- "$@"
if [[ " $* " == *" demos "* ]]; then
  cd "$project"
  INSTA_UPDATE=always cargo test --lib console::
fi
