# Starts the agent on another host. `sh` reads this from its standard input, after a line that
# sets `system` and `bytes` to the kind and the size of rediag's own binary.
#
# A shell reads ahead, so all the work is in the last line, and the console sends nothing more
# until it is told to.
# shellcheck shell=sh disable=SC2154

say() { printf '\nrediag-start %s\n' "$*"; }

refuse() {
  say "refused $*"
  exit 1
}

has_room() {
  free=$(df -Pk "$1" 2>/dev/null | { read -r _ && read -r _ _ _ free _ && echo "$free"; })
  [ "${free:-$bytes}" -gt $((bytes / 512)) ] 2>/dev/null
}

# Descriptor 3 writes it and 4 reads it. It loses its name at once, so nothing can be left behind.
open_private_file() {
  for folder in "${TMPDIR:-/tmp}" /var/tmp /tmp "${HOME:-/}" /dev/shm; do
    has_room "$folder" || continue
    file=$(mktemp "$folder/.rediag.XXXXXX" 2>/dev/null) || continue
    # The test fails on a file system that is mounted noexec.
    if chmod 700 "$file" && echo : >"$file" && "$file" 2>/dev/null; then
      # shellcheck disable=SC2094
      exec 3>"$file" 4<"$file"
      rm -f "$file"
      return 0
    fi
    rm -f "$file"
  done
  return 1
}

start() {
  install='install rediag there, on the PATH'
  [ ! -t 0 ] || refuse 'the command gives it a terminal, which garbles data; take -t out of --via'
  if rediag agent --all --help >/dev/null 2>&1 </dev/null; then
    say ready
    exec rediag agent --all
  fi
  for tool in uname mktemp chmod rm head; do
    command -v $tool >/dev/null || refuse "it has no $tool, which a copy of rediag needs; $install"
  done
  [ "$(uname -s)" = Linux ] || refuse "it runs $(uname -s), and only Linux can be watched"
  [ "$(uname -sm)" = "$system" ] || refuse "it is $(uname -sm), and this rediag is for $system; $install"
  [ -d /proc/self/fd ] || refuse 'it has no /proc, without which no process can be read'
  open_private_file ||
    refuse "none of its folders has room for a copy of rediag, is writable and lets programs run; $install, or set TMPDIR there"
  say send
  head -c "$bytes" >&3 || refuse "the copy of rediag could not be written; $install"
  exec 3>&-
  if ! complaint=$(/proc/self/fd/4 --version 2>&1 </dev/null); then
    refuse "the copy of rediag does not run there ($(echo "$complaint" | head -n 1)); use the static build, or $install"
  fi
  say ready
  exec /proc/self/fd/4 agent --all
}

start; exit
