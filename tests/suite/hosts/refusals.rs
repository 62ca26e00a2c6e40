//! Hosts where a copy of rediag cannot run, and flags that make no sense.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{assert_unread, client, hosts_of_processes};
use crate::support::apps::App;
use crate::support::program::{REDIAG, check, run};
use crate::support::sandbox::Sandboxes;
use crate::support::servers::Fleet;

/// Each name is a kind of host. `$0` is a folder with `arm/uname` and `installed/rediag`.
const KINDS_OF_HOST: &str = r#"#!/bin/sh
folder=$(dirname "$0") kind=$1
shift
case $kind in
arm) PATH=$folder/arm:/usr/bin:/bin exec "$@" ;;
bare) PATH=$folder/nothing exec /bin/sh ;;
no-input) exec "$@" </dev/null ;;
no-shell) PATH=$folder/installed exec /usr/bin/env "$@" ;;
empty-image) PATH=$folder/nothing exec /usr/bin/env "$@" ;;
no-exec) exec unshare --mount sh -ec '
  for place in /var/tmp /dev/shm /tmp; do mount -t tmpfs -o noexec none $place; done
  PATH=/usr/bin:/bin HOME=/tmp TMPDIR=/tmp exec sh' ;;
no-library) exec unshare --mount sh -ec '
  mount --bind /dev/null "$(ldd "$0" | awk "/libm.so/ { print \$3 }")"
  PATH=/usr/bin:/bin exec sh' "$folder/installed/rediag" ;;
esac
"#;

#[test]
fn a_host_where_rediag_cannot_run_says_why_and_what_to_do() {
    let (fleet, sandboxes) = (Fleet::standalone(0, &[]).unwrap(), Sandboxes::new());
    let sandbox = sandboxes.add("host");
    let _app = App::start(sandbox.inside(&client(&fleet.seed(), 1)));
    let uname = "#!/bin/sh\n[ \"$1\" = -s ] && echo Linux || echo Linux armv5\n";
    for (name, script) in [("arm/uname", uname), ("as", KINDS_OF_HOST)] {
        fs::create_dir_all(sandboxes.path(name).parent().unwrap()).unwrap();
        fs::write(sandboxes.path(name), script).unwrap();
        fs::set_permissions(sandboxes.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::create_dir(sandboxes.path("installed")).unwrap();
    symlink(REDIAG, sandboxes.path("installed/rediag")).unwrap();

    let via = sandboxes.via().replace("{}", "host");
    let via = format!("LC_ALL=C {via} sh {} {{}}", sandboxes.path("as").display());
    let kinds = "arm,bare,no-input,no-shell,empty-image,no-exec,no-library";
    let report = check("3s", &[&fleet.seed(), "--via", &via, "--on", kinds]);

    assert_eq!(hosts_of_processes(&report), ["no-shell"], "{}", report["hosts"]);
    assert_unread(&report, "arm", "it is Linux armv5, and this rediag is for Linux");
    assert_unread(&report, "bare", "it has no uname");
    assert_unread(&report, "no-input", "it must pass on its input");
    assert_unread(&report, "empty-image", "it has no shell");
    assert_unread(&report, "no-exec", "lets programs run; install rediag there");
    assert_unread(&report, "no-library", "libm.so");
    assert_unread(&report, "no-library", "use the static build");
}

#[test]
fn flags_that_name_no_host_are_refused() {
    let refused =
        |words: &[&str], reason| run(&[&["check"], words].concat()).assert_refused(2, reason);
    refused(&["127.0.0.1:1", "--via", "false", "--on", "app1"], "--via needs {}");
    refused(&["127.0.0.1:1", "--via", "false '{}", "--on", "app1"], "not closed");
    refused(&["127.0.0.1:1", "--via", "false {}", "--on", "\n"], "--on names no host");
    refused(&["--via", "false {}", "--on", "app1"], "name one");
}
