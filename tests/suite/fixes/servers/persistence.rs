//! Saves that fail, and forks that stall.

use super::*;
use crate::support::program::{REDIAG, report};

/// Unlike a folder without write permission, a folder in the file's place stops the superuser too.
fn failing_to_save(settings: &[&str]) -> Server {
    let server = Server::start(&[&["save 3600 100000"], settings].concat()).unwrap();
    fill(&server, "order:", 5, 1);
    std::fs::create_dir(server.folder().join("dump.rdb")).unwrap();
    server.run("BGSAVE").unwrap();
    wait_for(&server, "INFO persistence", "rdb_last_bgsave_status:err");
    server
}

fn saved_info(server: &Server, change: impl Fn(String) -> String) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, change(server.query("INFO all").unwrap())).unwrap();
    report(&[file.path()])
}

#[test]
fn a_node_with_the_only_copy_saves_again_and_keeps_its_guard() {
    let server = failing_to_save(&[]);
    let report = look_at(&server);
    let folder = Offered::in_report(&report, "failed-save/mend-disk").paste();
    assert!(folder.contains(server.folder().to_str().unwrap()), "{folder}");
    assert_only_says(&Offered::in_report(&report, "failed-save/take-writes"), "no value");

    std::fs::remove_dir(server.folder().join("dump.rdb")).unwrap();
    Offered::in_report(&report, "failed-save/save-again").paste();
    wait_for(&server, "INFO persistence", "rdb_last_bgsave_status:ok");
    server.run("SET new 1").unwrap();
    assert_eq!(key_count(&server), 6);
    assert_over(&server, "failed-save");
}

#[test]
fn a_node_with_an_append_only_file_takes_writes_without_its_snapshot() {
    let server = failing_to_save(&["appendonly yes"]);
    assert!(server.run("SET new 1").is_err());
    let take = Offered::in_report(&look_at(&server), "failed-save/take-writes");
    take.try_setting(&server, "stop-writes-on-bgsave-error", |_| server.run("SET new 1").unwrap());
}

/// Filling a disk needs root, so the one line that says so is changed in a real node's INFO.
#[test]
fn no_snapshot_is_advised_for_an_append_only_file_that_cannot_be_written() {
    let server = Server::start(&["appendonly yes"]).unwrap();
    fill(&server, "order:", 5, 1);
    let report = saved_info(&server, |it| it.replace("write_status:ok", "write_status:err"));
    assert_not_offered(&report, "failed-save/save-again");
    assert!(Offered::in_report(&report, "failed-save/mend-disk").words.contains("every second"));
}

#[test]
fn snapshots_are_made_rarer_only_beside_an_append_only_file_and_never_turned_on() {
    // A fork of the real size takes gigabytes.
    let look = |server: &Server| {
        let _writes = repeating(server, "0.1", &["INCR", "orders"]);
        look_with_limits(server, "persistence-stall", &[("short_ms", 0.0)])
    };
    let server = Server::start(&["save 1 1", "appendonly yes"]).unwrap();
    let hourly = Offered::in_report(&look(&server), "persistence-stall/save-hourly");
    hourly.try_setting(&server, "save", |save| assert_eq!(save, "3600 1"));

    server.run("CONFIG SET appendonly no").unwrap();
    let hourly = Offered::in_report(&look(&server), "persistence-stall/save-hourly");
    assert_only_says(&hourly, "no value");

    let server = Server::start(&[]).unwrap();
    let _rewrites = repeating(&server, "1", &["BGREWRITEAOF"]);
    let report = look(&server);
    assert_not_offered(&report, "persistence-stall/save-hourly");
    assert_only_says(&Offered::in_report(&report, "persistence-stall/fork-less"), "fork less");
}

#[test]
fn two_infos_show_whether_past_trouble_goes_on() {
    let server = Server::start(&["maxmemory 1"]).unwrap();
    assert!(server.run("SET a 1").is_err());
    server.run("CONFIG SET maxmemory 0").unwrap();
    let take = Offered::in_report(&saved_info(&server, |it| it), "past-trouble/take-two");
    let (folder, port) = (server.folder().display(), server.port());
    let output = shell(&format!(
        "cd {folder}; rediag() {{ {REDIAG} \"$@\"; }}; REDIS_HOST=127.0.0.1 REDIS_PORT={port}\n{}",
        take.copy.unwrap()
    ));
    assert!(output.contains("out-of-memory") && !output.contains("Lifetime counters"), "{output}");
}

#[test]
fn a_save_that_never_ends_is_found_and_its_child_ended_without_stopping_writes() {
    let server = Server::start(&["save 3600 100000", "rdb-key-save-delay 20000000"]).unwrap();
    fill(&server, "order:", 5, 1);
    server.run("BGSAVE").unwrap();
    wait_for(&server, "INFO persistence", "rdb_current_bgsave_time_sec:2");
    assert_over(&server, "failed-save");
    let report = look_with_limits(&server, "failed-save", &[("stuck_seconds", 1.0)]);

    let parent = info_number(&server, "process_id");
    shell(&format!("kill -USR1 $(ps -o pid= --ppid {parent})"));
    assert_only_says(&Offered::in_report(&report, "failed-save/end-child"), "SIGUSR1");
    wait_for(&server, "INFO persistence", "rdb_bgsave_in_progress:0");
    server.run("SET new 1").unwrap();
    assert_eq!(key_count(&server), 6);
}
