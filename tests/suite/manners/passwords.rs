//! A password in the wrong place is not shown back.

use crate::support::program::run;
use crate::support::servers::Server;

#[test]
fn a_mistaken_command_line_is_refused_without_its_password() {
    let url = "redis://app:hunter2@127.0.0.1:1";
    for arguments in [
        &["check", "127.0.0.1:1", url][..],
        &["127.0.0.1:1", url],
        &["check", "127.0.0.1:1", "hunter2"],
        &["check", "127.0.0.1:1", "--pid", url],
        &["check", "127.0.0.1:1", "--allow", url],
        &["check", "127.0.0.1:1", "--password=hunter2"],
        &["check", "127.0.0.1:1", "-phunter2"],
        &["check", "127.0.0.1:1", "--map", url],
        &["verify", url, "127.0.0.1:1"],
        &["playbooks", url],
        &["report", url],
    ] {
        let run = run(arguments);
        assert!(
            run.status >= 2 && !format!("{run:?}").contains("hunter2"),
            "{arguments:?}: {run:?}"
        );
    }
    assert!(run(&["check", "127.0.0.1:1", "--fro"]).errors.contains("'--fro'"));
}

#[test]
fn an_agents_complaint_reaches_the_report_without_its_password() {
    let server = Server::start(&[]).unwrap();
    let agent = "echo cannot reach redis://app:hunter2@cache with -a hunter2 >&2";
    let run = run(&["check", &server.address(), "--for", "2s", "--agent", agent]);
    assert!(
        run.output.contains("cannot reach") && !format!("{run:?}").contains("hunter2"),
        "{run:?}"
    );
}
