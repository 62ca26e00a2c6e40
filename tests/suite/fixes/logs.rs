//! What is found in the logs of real clients, and the fixes that are offered for it.

use std::fs;

use serde_json::Value;

use super::offered::{Offered, shell};
use crate::support::program::{REDIAG, alarms, entry, report};
use crate::support::servers::Server;
use crate::support::visits::{VISITS, log_of};

fn report_on(log: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, log).unwrap();
    report(&[file.path()])
}

#[test]
fn replies_out_of_step_are_found_and_borrowing_for_each_use_cures_them() {
    let faulty = report_on(&log_of(VISITS));
    let finding = &faulty["findings"][0];
    assert_eq!(finding["playbook"], "replies-out-of-step", "{faulty:#}");
    assert_eq!([&finding["severity"], &finding["certainty"]], ["critical", "likely"]);
    let words = finding.to_string();
    assert!(words.contains("Jedis read 6 replies") && words.contains("timed out first"), "{words}");
    assert!(!words.contains("redis-py") && !faulty.to_string().contains("secret-"));

    let cure = Offered::in_report(&faulty, "replies-out-of-step/jedis").copy.unwrap();
    let log = log_of(&VISITS.replace("return kept.get(key);", &cure));
    assert_eq!(log.matches("got secret-value").count(), 4, "{log}");
    let cured = report_on(&log);
    assert!(entry(&cured, "findings", "replies-out-of-step").is_none(), "{cured:#}");
    let words = cured["findings"].to_string();
    assert!(words.contains("1 WRONGTYPE error") && words.contains("1 command timeout"), "{words}");
}

#[test]
fn a_refused_login_leads_to_the_servers_own_record_of_it() {
    let server = Server::start(&[]).unwrap();
    let refusal = server.run("AUTH shop wrong").unwrap_err();
    let log = format!("ERROR cannot connect to {} for Redis: {refusal:#}\n", server.address());
    let report = report_on(&log.replace("WRONGPASS:", "WRONGPASS"));
    assert_eq!(report["findings"][0]["leads_to"][0], "refused-commands", "{log}");
    assert!(Offered::in_report(&report, "client-errors/acl-log").paste().contains("shop"));

    let watch = Offered::in_report(&report, "client-errors/watch").copy.unwrap();
    let watch = watch.replacen("rediag", REDIAG, 1).replace("PID", &std::process::id().to_string());
    assert!(shell(&format!("{watch} --for 1s || [ $? = 1 ]")).contains("1 process"));
}

#[test]
fn a_log_full_of_errors_that_no_rule_knows_is_a_finding() {
    let failure = "2026-03-01 03:12:40 ERROR secret-order\njava.sql.SQLException: secret-row\n";
    let report = report_on(&failure.repeat(500));
    assert_eq!(alarms(&report), ["client-errors"]);
    let summary = report["findings"][0]["summary"].as_str().unwrap();
    assert!(
        summary.contains("500 errors that are not plainly about Redis (java.sql.SQLException)")
    );
    assert!(!report.to_string().contains("secret-"));
    assert!(alarms(&report_on(failure)).is_empty());
}
