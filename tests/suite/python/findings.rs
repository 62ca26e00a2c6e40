//! Each incident gets its cause, and the fix that is offered for it works.

use super::{SECRET, diagnose, leading, line_of, start};
use crate::fixes::offered::Offered;
use crate::support::program::{alarms, check, entry};
use crate::support::servers::Server;

#[track_caller]
fn assert_cured(server: &Server, words: &str, fix: &Offered, playbook: &str) {
    let app = start(words, &server.address(), Some(fix.copy.as_deref().unwrap()));
    let report = diagnose(server, &app);
    assert!(!alarms(&report).contains(&playbook), "{:#}", report["findings"]);
    assert!(report["processes"][0]["pools"].as_array().is_some_and(|pools| !pools.is_empty()));
}

#[test]
fn a_deadlock_is_proved_and_a_wait_limit_ends_it() {
    let server = Server::start(&[]).unwrap();
    let app = start("threaded.py deadlock", &server.address(), None);
    // One look proves it, and a check waits for its first look.
    let report = check("4s", &[&*server.address(), "--pid", &app.pid(), "--allow", "memory"]);
    assert!(!report.to_string().contains(SECRET), "{report}");
    let finding = leading(&report, "pool-deadlock");
    assert_eq!(finding["certainty"], "proved");
    let site = format!("threaded.queue_for:{}", line_of("threaded.py", "# waits here"));
    assert!(finding.to_string().contains(&site), "{finding:#}");
    let evidence = finding["evidence"].to_string();
    assert!(evidence.contains(&format!("#1 wait for {} #2", server.address())), "{evidence}");
    let fix = Offered::in_report(&report, "pool-deadlock/limit-wait");
    assert_cured(&server, "threaded.py deadlock", &fix, "pool-deadlock");
}

#[test]
fn a_nested_borrow_ends_when_the_pipeline_is_used() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("threaded.py nested", &server.address(), None));
    assert_eq!(leading(&report, "pool-deadlock")["certainty"], "proved");
    let fix = Offered::in_report(&report, "pool-deadlock/borrow-once");
    // It is ready only once both holders have read their key.
    start("threaded.py nested", &server.address(), Some(&fix.copy.unwrap()));
    assert_eq!(server.query::<u64>(&format!("EXISTS {SECRET}")).unwrap(), 0);
}

#[test]
fn a_holder_that_awaits_a_waiting_task_may_be_deadlocked() {
    let server = Server::start(&[]).unwrap();
    let app = start("tasks.py deadlock-through-gather", &server.address(), None);
    let report = diagnose(&server, &app);
    let site = format!("checkout:{}", line_of("tasks.py", "# waits here"));
    let finding = leading(&report, "pool-deadlock");
    assert!(finding["cause"].as_str().unwrap().contains(&site), "{finding:#}");
    assert!(finding["summary"].as_str().unwrap().contains(" tasks in "), "{finding:#}");
}

#[test]
fn a_leak_is_proved_when_nothing_refers_to_the_connections() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("threaded.py lost", &server.address(), None));
    assert_eq!(leading(&report, "pool-leak")["certainty"], "proved");
}

#[test]
fn a_client_for_each_request_is_found_and_one_for_each_thread_is_not() {
    let server = Server::start(&[]).unwrap();
    let report =
        diagnose(&server, &start("threaded.py client-per-request", &server.address(), None));
    let summary = &leading(&report, "connection-leak")["summary"];
    assert!(summary.as_str().unwrap().contains("has 150 pools"), "{summary}");
    let twin = diagnose(&server, &start("threaded.py client-per-thread", &server.address(), None));
    assert!(entry(&twin, "findings", "connection-leak").is_none(), "{:#}", twin["findings"]);
}

#[test]
fn a_leak_is_found_and_a_with_block_ends_it() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("threaded.py leak", &server.address(), None));
    let finding = leading(&report, "pool-leak");
    assert!(finding.to_string().contains("has leaked 4 connections"));
    // A list still has the pipelines, so some code could yet give them back.
    assert_eq!(finding["certainty"], "likely");
    let fix = Offered::in_report(&report, "pool-leak/give-back");
    assert_cured(&server, "threaded.py leak", &fix, "pool-leak");
}

#[test]
fn slow_holders_are_shown_at_their_line() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("threaded.py slow-holders", &server.address(), None));
    let site = format!("slow_holders.report:{}", line_of("threaded.py", "# holds here"));
    let finding = leading(&report, "pool-exhausted");
    assert!(finding["cause"].as_str().unwrap().contains(&site), "{finding:#}");
    assert!(!alarms(&report).contains(&"pool-leak"));
    let fix = Offered::in_report(&report, "pool-exhausted/limit-wait");
    assert_cured(&server, "threaded.py slow-holders", &fix, "pool-exhausted");
}

#[test]
fn a_pool_that_raises_at_its_limit_is_told_to_wait() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("tasks.py turned-away", &server.address(), None));
    assert!(leading(&report, "pool-exhausted").to_string().contains("Too many connections"));
    assert_eq!(server.query::<u64>("GETDEL refused").unwrap(), 1);

    let fix = Offered::in_report(&report, "pool-exhausted/wait-at-limit");
    let _app = start("tasks.py turned-away", &server.address(), fix.copy.as_deref());
    assert_eq!(server.query::<u64>("EXISTS refused").unwrap(), 0);
}

#[test]
fn a_pool_that_is_full_only_in_bursts_is_caught() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("tasks.py bursts", &server.address(), None));
    assert!(leading(&report, "pool-exhausted").to_string().contains("Too many connections"));
    let twin = diagnose(&server, &start("tasks.py small-bursts", &server.address(), None));
    assert!(entry(&twin, "ruled_out", "pool-exhausted").is_some(), "{:#}", twin["findings"]);
}

#[test]
fn a_finaliser_that_waits_for_its_own_thread_is_cured_by_an_upgrade() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("threaded.py finaliser older", &server.address(), None));
    assert_eq!(leading(&report, "stuck-lock")["conclusion"], "itself");
    assert!(Offered::in_report(&report, "stuck-lock/upgrade-redis-py").words.contains("6.4"));
    let upgraded = diagnose(&server, &start("threaded.py finaliser", &server.address(), None));
    assert!(entry(&upgraded, "ruled_out", "stuck-lock").is_some(), "{:#}", upgraded["findings"]);
}

#[test]
fn a_blocked_loop_has_its_task_and_line_and_a_thread_frees_it() {
    let server = Server::start(&[]).unwrap();
    let site = format!("sleeps at tasks.render_invoice:{}", line_of("tasks.py", "# blocks here"));
    for words in ["tasks.py blocked", "tasks.py blocked uvloop"] {
        let report = diagnose(&server, &start(words, &server.address(), None));
        let finding = leading(&report, "blocked-event-loop").to_string();
        assert!(finding.contains(&site) && finding.contains("task invoice-0"), "{finding}");
        assert!(!alarms(&report).contains(&"pool-leak"));
        let fix = Offered::in_report(&report, "blocked-event-loop/to-thread");
        assert_cured(&server, words, &fix, "blocked-event-loop");
    }
}

#[test]
fn a_lock_that_is_kept_is_reported_with_its_holder() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("threaded.py kept-lock", &server.address(), None));
    assert!(leading(&report, "stuck-lock").to_string().contains("holder-0"));
    let fix = Offered::in_report(&report, "stuck-lock/limit-the-lock");
    server.run("FLUSHALL").unwrap();
    assert_cured(&server, "threaded.py kept-lock", &fix, "stuck-lock");
}

#[test]
fn a_lock_whose_holder_has_left_is_found_among_tasks() {
    let server = Server::start(&[]).unwrap();
    let report = diagnose(&server, &start("tasks.py abandoned-lock", &server.address(), None));
    let finding = leading(&report, "stuck-lock").to_string();
    assert!(
        finding.contains("taken with no timeout") && !finding.contains("invoices"),
        "{finding}"
    );
}

#[test]
fn without_consent_nothing_inside_is_ruled_out_and_the_right_one_is_asked_for() {
    let server = Server::start(&[]).unwrap();
    let app = start("tasks.py healthy", &server.address(), None);
    assert_eq!(alarms(&diagnose(&server, &app)), [""; 0]);

    let report = check("4s", &[&*server.address(), "--pid", &app.pid(), "--allow", "attach"]);
    for playbook in ["pool-deadlock", "pool-leak", "blocked-event-loop"] {
        assert!(entry(&report, "ruled_out", playbook).is_none(), "{playbook}");
    }
    assert!(report.to_string().contains("add --allow memory"), "{report:#}");
}
