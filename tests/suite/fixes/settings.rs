//! What every playbook gets from `set`, a user's own too.

use serde_json::Value;

use super::offered::Offered;
use crate::support::program::check;
use crate::support::servers::Server;

const PLAYBOOK: &str = r#"
id = "own"
title = "Own"
about = "It always finds something."

[[step]]
id = "any"
question = "Is there a node?"
needs = ["info"]
when = "true"
yes.conclude = "found"

[[conclusion]]
id = "found"
severity = "warning"
certainty = "likely"
side = "server"
summary = "Found"

[[fix]]
id = "longer"
title = "Wait longer"
set = { name = "repl-timeout", on = "nodes", raise_to = "600" }
risk = "None."

[[fix]]
id = "no-snapshots"
title = "Take no snapshots"
set = { name = "save", on = "nodes | first", to = "''" }
risk = "None."

[[fix]]
id = "more-memory"
title = "Give it more memory"
set = { name = "maxmemory", on = "nodes", raise_to = "it.info.maxmemory * 1.5" }
risk = "None."
"#;

fn report_on(server: &Server) -> Value {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("own.toml"), PLAYBOOK).unwrap();
    check("2s", &[&server.address(), "--playbook-dir", folder.path().to_str().unwrap()])
}

#[test]
fn the_undo_restores_the_value_that_was_read() {
    let server = Server::start(&["repl-timeout 45", "save 900 7", "maxmemory 100000000"]).unwrap();
    let report = report_on(&server);
    for (fix, name, expected) in [
        ("own/longer", "repl-timeout", "600"),
        ("own/no-snapshots", "save", ""),
        ("own/more-memory", "maxmemory", "150000000"),
    ] {
        let fix = Offered::in_report(&report, fix);
        fix.try_setting(&server, name, |value| assert_eq!(value, expected));
        assert!(["replicas", "CONFIG REWRITE", "managed"].iter().all(|it| fix.words.contains(it)));
    }
}

#[test]
fn a_setting_that_is_already_better_is_left_alone() {
    let server = Server::start(&["repl-timeout 3600"]).unwrap();
    let report = report_on(&server);
    for fix in ["own/longer", "own/no-snapshots", "own/more-memory"] {
        assert!(Offered::find(&report, fix).is_none(), "{fix}");
    }
}

#[test]
fn where_config_is_denied_there_is_nothing_to_copy() {
    let server = Server::start(&["rename-command CONFIG \"\"", "maxmemory 1000000000"]).unwrap();
    let report = report_on(&server);
    let unread = Offered::in_report(&report, "own/longer");
    assert!(unread.copy.is_none() && unread.words.contains("could not be read"), "{unread:?}");
    let read = Offered::in_report(&report, "own/more-memory");
    assert!(read.copy.is_none() && read.words.contains("1000000000 to 1500000000"), "{read:?}");
}
