//! Recording real servers, and reading recordings that are whole, cut, growing or old.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::built;
use crate::support::program::{self, REDIAG, Run, alarms, command, entry, run, wait_for_samples};
use crate::support::servers::{Fleet, OwnedChild, Server, wait_until};
use crate::support::traffic::Traffic;

/// Made by the first version of the format. It must never be made again.
pub const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/format-1.rediag");

pub fn path_in(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

fn report(arguments: &[&str]) -> Value {
    run(&[&["report", "--format", "json"], arguments].concat()).json()
}

fn start_recording(target: &str, file: &str) -> OwnedChild {
    let mut recorder = command(&["record", target, "-o", file]);
    recorder.stderr(Stdio::null());
    OwnedChild::spawn(recorder).unwrap()
}

/// Reads the file again and again while it is being written.
fn wait_for(file: &str, condition: impl Fn(&Value) -> bool) -> Value {
    let mut report = Value::Null;
    let is_met = || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        let run = run(&["report", "--format", "json", "--playbook", "topology-storm", file]);
        report = serde_json::from_str(&run.output).unwrap_or_default();
        Ok(!report.is_null() && condition(&report))
    };
    wait_until("the recording to show it", is_met).unwrap();
    report
}

#[test]
fn an_incident_inside_a_killed_recording_has_its_start_its_end_and_its_spans() {
    let (fleet, folder) = (Fleet::cluster(1, 0, &[]).unwrap(), TempDir::new().unwrap());
    let (file, idle) = (path_in(&folder, "incident"), path_in(&folder, "idle"));
    let reads = Traffic::start(&fleet.servers[0], &["GET a"; 5]);
    let mut recorder = start_recording(&fleet.seed(), &file);
    let quiet = wait_for(&file, |report| {
        entry(report, "ruled_out", "topology-storm").is_some()
            && report["series"]["times"][9].is_string()
    });
    let storm = Traffic::start(&fleet.servers[0], &["CLUSTER NODES"; 5]);
    wait_for(&file, |report| !alarms(report).is_empty());
    drop(storm);
    wait_for(&file, |report| report["findings"][0]["status"] == "ended");
    recorder.kill().unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);

    let whole = report(&[&file]);
    let found = entry(&whole, "findings", "topology-storm").unwrap();
    assert_eq!((&found["status"], &found["was_seen_to_begin"]), (&json!("ended"), &json!(true)));
    let before = report(&[&file, "--to", quiet["about"]["to"].as_str().unwrap()]);
    for span in [before, report(&[&file, "--from", "-1s"])] {
        assert!(entry(&span, "ruled_out", "topology-storm").is_some(), "{span:#}");
    }
    let marked = report(&[&file, "--fix-deployed", found["last_seen"].as_str().unwrap()]);
    assert_eq!(marked["comparison"]["findings"][0]["after"], "gone");

    drop(reads);
    let _recorder = start_recording(&fleet.seed(), &idle);
    wait_for(&idle, |report| report["series"]["times"][2].is_string());
    let compared = report(&[&file, &idle]);
    assert_eq!(compared["comparison"]["verdict"], "unproved");
    assert!(compared["comparison"]["warnings"][0].as_str().unwrap().contains("traffic fell"));
}

#[test]
fn the_kept_recording_opens_whole_cut_and_damaged() {
    let folder = TempDir::new().unwrap();
    let (whole, copy) = (fs::read(KEPT).unwrap(), path_in(&folder, "any name.txt"));
    let mut damaged = whole.clone();
    damaged[whole.len() * 3 / 4] ^= 1;
    for bytes in [&whole[..], &whole[..whole.len() * 9 / 10], &damaged] {
        fs::write(&copy, bytes).unwrap();
        let report = report(&[&copy]);
        assert_eq!(alarms(&report), ["pool-deadlock"]);
        assert_eq!(report["processes"][0]["pools"].as_array().unwrap().len(), 12);
        assert_eq!(report["timeline"].to_string().contains("damaged"), bytes == damaged);
    }
}

#[test]
fn what_cannot_be_read_or_written_is_refused_in_a_sentence() {
    let (server, folder) = (Server::start(&[]).unwrap(), TempDir::new().unwrap());
    let (mut bytes, file) = (fs::read(KEPT).unwrap(), path_in(&folder, "file"));
    fs::write(&file, &bytes[..20]).unwrap();
    run(&["report", &file]).assert_refused(3, "ends before its first sample");
    bytes[12] = 99;
    fs::write(&file, &bytes).unwrap();
    run(&["report", &file]).assert_refused(3, "use a newer rediag");
    run(&["report", KEPT, "--from", "2h"]).assert_refused(2, "leave nothing");
    run(&["report", KEPT, "--to", "noon"]).assert_refused(2, "is not a time");

    let record = |file: &str| run(&["record", &server.address(), "--for", "60s", "-o", file]);
    record(&file).assert_refused(2, "it exists");
    assert_eq!(fs::read(&file).unwrap(), bytes);
    record("/dev/full").assert_refused(2, "No space left");

    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 4; exec "$@""#, "-", REDIAG, "record", &server.address()]);
    limited.args(["--for", "60s", "-o", &path_in(&folder, "limited")]);
    Run::of(limited).assert_refused(3, "File too large");
}

#[test]
fn automatic_recordings_are_pruned_oldest_first_and_no_other_file_is() {
    let (server, state) = (Server::start(&[]).unwrap(), TempDir::new().unwrap());
    let folder = state.path().join("rediag/recordings");
    fs::create_dir_all(&folder).unwrap();
    let automatic = [1, 2, 3, 4].map(|day| format!("auto-2020010{day}-000000-1.rediag"));
    let names = [&["a-kept.rediag".to_owned()][..], &automatic].concat();
    let files: Vec<File> = names.iter().map(|it| File::create(folder.join(it)).unwrap()).collect();
    files.iter().for_each(|sparse| sparse.set_len(150 << 20).unwrap());
    // Another session is still writing the oldest.
    files[1].lock().unwrap();

    let run_there = |arguments: &[&str]| {
        let mut command = command(arguments);
        command.env("XDG_STATE_HOME", state.path());
        Run::of(command)
    };
    assert_eq!(run_there(&["record", &server.address(), "--for", "1s"]).status, 0);
    let left: Vec<bool> = names.iter().map(|name| folder.join(name).exists()).collect();
    assert_eq!(left, [true, true, false, false, true]);
    let listing = run_there(&["recordings"]).output;
    let (older, newest) = listing.rsplit_once(".rediag").unwrap();
    assert!(newest.contains(&server.address()) && !older.contains("No warning"), "{listing}");
}

#[test]
fn a_full_automatic_recording_goes_on_in_another_file_and_the_two_are_read_as_one() {
    // Names of 4 MB that do not compress, until the first file is full.
    const AGENT: &str = r#"until [ "$(ls "$XDG_STATE_HOME/rediag/recordings" | wc -l)" = 2 ]; do
        printf '{"type":"working","on":"%s"}\n' "$(head -c 3000000 /dev/urandom | base64 -w0)"
        echo '{"type":"working"}'; sleep 0.1
        done; exec cat"#;
    let (server, state) = (Server::start(&[]).unwrap(), TempDir::new().unwrap());
    let mut record = command(&["record", &server.address(), "--agent", AGENT]);
    let errors = state.path().join("errors");
    record.env("XDG_STATE_HOME", state.path());
    record.stdout(Stdio::null()).stderr(File::create(&errors).unwrap());
    let mut recorder = OwnedChild::spawn(record).unwrap();
    wait_for_samples(&server, 2);
    let parts = || built::entries(&state.path().join("rediag/recordings"));
    wait_until("there is a second file", || Ok(parts().len() == 2)).unwrap();
    wait_for_samples(&server, 3);
    recorder.signal(Signal::INT).unwrap();
    assert!(recorder.wait().unwrap().success());
    let errors = fs::read_to_string(errors).unwrap();
    let farewell: String = errors.lines().filter(|line| !line.starts_with("agent")).collect();
    let [first, second] = &parts()[..] else { panic!("{farewell}") };
    assert!([first, second].iter().all(|it| farewell.contains(it.to_str().unwrap())), "{farewell}");

    let (whole, last) = (program::report(&[second, first]), program::report(&[second]));
    assert!(whole["about"]["from"].as_str() < last["about"]["from"].as_str());
    assert_eq!(whole["about"]["to"], last["about"]["to"]);
    for report in [whole, last] {
        assert_eq!(report["nodes"][0]["address"], server.address());
        assert!(entry(&report, "ruled_out", "node-down").is_some(), "{report:#}");
    }
}
