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

#[test]
fn the_log_file_tells_what_happened_and_holds_no_secret() {
    let server = Server::start(&["requirepass hunter1", "slowlog-log-slower-than 0"]).unwrap();
    server.run("SET order hunter-value").unwrap();
    server.run("CONFIG SET maxmemory 1").unwrap();
    let file = server.folder().join("rediag.log");
    let check = |target: &str, more: &[&str]| {
        run(&[&["check", target, "--for", "3s", "--log-file", file.to_str().unwrap()], more]
            .concat())
    };
    let agent = "echo no route to redis://app:hunter2@cache >&2";
    let target = format!("redis://:hunter1@{},127.0.0.1:1", server.address());
    check(&target, &["--allow", "scan,values", "--agent", agent]);
    check(&server.address(), &["-a", "hunter3"]);
    check(&server.address(), &["--password-command", "echo hunter4"]);

    let log = std::fs::read_to_string(&file).unwrap();
    for words in ["connected", "could not connect", "refused", "scan", "no route", "kind=Finding"] {
        assert!(log.contains(words), "{words}: {log}");
    }
    assert!(!log.contains("hunter"), "{log}");
    run(&["check", "127.0.0.1:1", "--log-file", "/proc/log"]).assert_refused(2, "cannot log to");
}
