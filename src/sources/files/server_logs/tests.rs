//! The forms of a log. What real servers write is tested in `tests/suite/server_logs.rs`.

use super::*;
use crate::evidence::server_logs::Reason;
use crate::sources::files::tests::found_in;

const FSYNC: &str = "Asynchronous AOF fsync is taking too long (disk is busy?).";
const STARTING: &str = "oO0OoO0OoO0Oo Redis is starting oO0OoO0OoO0Oo";
const AT: Timestamp = Timestamp(1_772_334_760_250);

fn logs_in(text: &str) -> Vec<ServerLog> {
    found_in(text.as_bytes()).server_logs
}

/// Each line is its pid and role, its second after 03:12, and its message.
fn log_of(lines: &[(&str, u32, &str)]) -> String {
    let line = |(writer, second, message): &(&str, u32, &str)| {
        format!("{writer} 01 Mar 2026 03:12:{second:02}.000 * {message}\n")
    };
    lines.iter().map(line).collect()
}

fn events(log: &ServerLog) -> Vec<(Event, Option<&str>, Option<Reason>)> {
    log.series.iter().map(|it| (it.kind, it.peer.as_deref(), it.bursts[0].why)).collect()
}

fn has(log: &ServerLog, kind: Event) -> bool {
    log.series.iter().any(|series| series.kind == kind)
}

#[test]
fn every_form_of_a_line_gives_the_same_event() {
    for form in [
        "7:M 01 Mar 2026 03:12:40.250 * {}",
        r"7:M 01 Mar 2026 03:12:40.250 \* {}",
        "7:8:M 01 Mar 2026 03:12:40.250 * {}",
        "7:M 2026-03-01T04:12:40.250+01:00 * {}",
        "7:M 1772334760250 * {}",
        r#"pid=7 role=primary timestamp="01 Mar 2026 03:12:40.250" level=notice message="{}""#,
        r#"{"pid":7,"role":"replica","timestamp":"1772334760250","level":"notice","message":"{}"}"#,
        "cache-1  | 7:M 01 Mar 2026 03:12:40.250 * {}",
        "2026-03-01T03:12:40.300Z 7:M 01 Mar 2026 08:42:40.250 * {}",
        "2026-03-01T03:12:40.250Z cache1 redis[7]: {}",
    ] {
        let logs = logs_in(&(form.replace("{}", FSYNC) + "\n"));
        assert_eq!(events(&logs[0]), [(Event::SlowFsync, None, None)], "{form}");
        assert_eq!(logs[0].span, (AT, AT), "{form}");
    }
}

#[test]
fn a_line_without_a_year_is_not_in_its_files_future() {
    for line in ["7:M 01 Mar 03:12:40.250 * x", "[7] 01 Mar 03:12:40.250 * x"] {
        let time = header::read(line, Timestamp::midnight(2027, 1, 5).unwrap()).unwrap().time;
        assert_eq!(time, Some(WrittenTime::new(AT, Lacks::Year)));
    }
}

#[test]
fn only_a_start_that_follows_no_end_is_a_death() {
    let ready = "Ready to accept connections";
    let warning = "WARNING Memory overcommit must be enabled!";
    let first = [("1:C", 0, warning), ("1:C", 1, STARTING), ("1:M", 2, ready)];
    let second = [("1:C", 9, warning), ("1:C", 9, STARTING)];
    let is_death = |end: &str| {
        let logs = logs_in(&log_of(&[&first[..], &[("1:M", 5, end)], &second].concat()));
        assert_eq!(logs.len(), 1);
        has(&logs[0], Event::Died)
    };
    assert!(is_death("Background saving started by pid 20"));
    assert!(!is_death("Redis is now ready to exit, bye bye..."));
    assert!(!is_death("User requested shutdown..."));
    assert!(!is_death("Redis 7.0.15 crashed by signal: 11, si_code: 1"));
}

#[test]
fn nodes_that_share_a_file_are_told_apart() {
    let logs = logs_in(&log_of(&[
        ("10:C", 0, STARTING),
        ("10:M", 0, "Running mode=cluster, port=7001."),
        ("11:C", 1, STARTING),
        ("11:M", 1, "Running mode=cluster, port=7002."),
        ("11:M", 3, FSYNC),
    ]));
    let told =
        logs.iter().map(|log| (&*log.source, has(log, Event::SlowFsync), has(log, Event::Died)));
    assert_eq!(told.collect_vec(), [(" (port 7001)", false, false), (" (port 7002)", true, false)]);
}

#[test]
fn a_child_gives_the_reason_and_a_cancelled_one_is_no_failure() {
    let logs = logs_in(&log_of(&[
        ("7:M", 0, "Background saving terminated by signal 10"),
        ("7:M", 1, "Can't rewrite append only file in background: fork: Cannot allocate memory"),
        ("8:C", 2, "Write error saving DB on disk: No space left on device"),
        ("7:M", 2, "Background saving error"),
        ("9:C", 3, "DB saved on disk"),
    ]));
    let expected = [
        (Event::SaveFailed, None, Some(Reason::DiskFull)),
        (Event::RewriteFailed, None, Some(Reason::NoMemory)),
    ];
    assert_eq!(events(&logs[0]), expected);
}

#[test]
fn a_snapshot_that_was_pointed_at_cron_is_an_intrusion() {
    let line = "Failed opening the RDB file x (in server root dir /etc/cron.d) for saving: Permission denied";
    let logs = logs_in(&log_of(&[("7:M", 0, line)]));
    assert_eq!(events(&logs[0]), [(Event::SaveFailed, None, Some(Reason::Intrusion))]);
}

#[test]
fn of_a_dropped_client_only_the_host_and_the_size_are_kept() {
    let line = "Closing client that reached max query buffer length: id=5 addr=10.0.0.5:4100 \
                name=secret flags=N qbuf=2048 cmd=set (qbuf initial bytes: \"secret\")";
    let logs = logs_in(&log_of(&[("7:M", 0, line)]));
    assert_eq!(
        events(&logs[0]),
        [(Event::ClientDropped, Some("10.0.0.5"), Some(Reason::QueryBuffer))]
    );
    assert_eq!(logs[0].series[0].bursts[0].amount, Some(2048));
    assert!(!format!("{logs:?}").contains("secret"));
}

#[test]
fn another_programs_lines_are_left_alone() {
    let text = "2026-03-01 03:12:40 Ready to accept connections\n\
                2026-03-01 03:12:41 Connecting to PRIMARY db:5432\n[7] 10 items at 03:12:40\n";
    assert!(logs_in(text).is_empty());
}

#[test]
fn a_long_log_keeps_its_count_and_its_latest_times() {
    let lines = (0..5000).map(|minute| format!("7:M {} * {FSYNC}\n", AT.0 + minute * 60_000));
    let logs = logs_in(&lines.collect::<String>());
    let bursts = &logs[0].series[0].bursts;
    assert_eq!(bursts.iter().map(|burst| burst.count).sum::<u64>(), 5000);
    assert!(bursts.len() <= 1024 && bursts.iter().rev().take(500).all(|burst| !burst.is_blurred));
}
