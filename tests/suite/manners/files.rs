//! Recordings and reports, when their files or their terminal go away.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::support::program::{REDIAG, command, run};
use crate::support::pty::{Console, ENTER};
use crate::support::servers::{OwnedChild, Server, wait_until};

fn size(file: &Path) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn wait_for_a_sample(file: &Path) {
    let is_readable = || Ok(size(file) > 0 && run(&["report", file.to_str().unwrap()]).status < 2);
    wait_until("the recording has a sample", is_readable).unwrap();
}

fn last_words(mut child: OwnedChild) -> (Option<i32>, String) {
    let errors = std::io::read_to_string(child.stderr.take().unwrap()).unwrap();
    (child.wait().unwrap().code(), errors)
}

#[test]
fn under_nohup_a_recording_goes_on_after_a_logout() {
    let server = Server::start(&[]).unwrap();
    let file = server.folder().join("watch.rediag");
    let mut nohup = Command::new("nohup");
    nohup.args([REDIAG, "record", &server.address(), "-o"]).arg(&file);
    nohup
        .env_remove("REDISCLI_AUTH")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut recorder = OwnedChild::spawn(nohup).unwrap();
    wait_for_a_sample(&file);

    recorder.signal(Signal::HUP).unwrap();
    for _ in 0..3 {
        let before = size(&file);
        let has_grown = || Ok(size(&file) > before || recorder.try_wait()?.is_some());
        wait_until("the recording grows", has_grown).unwrap();
    }
    assert!(recorder.try_wait().unwrap().is_none());
    recorder.signal(Signal::TERM).unwrap();
    assert_eq!(last_words(recorder).0, Some(0));
}

#[test]
fn a_recording_that_is_deleted_or_moved_is_not_said_to_be_there() {
    let server = Server::start(&[]).unwrap();
    let file = server.folder().join("watch.rediag");
    let start = || {
        let mut record = command(&["record", &server.address(), "-o", file.to_str().unwrap()]);
        record.stderr(Stdio::piped());
        let recorder = OwnedChild::spawn(record).unwrap();
        wait_for_a_sample(&file);
        recorder
    };
    let recorder = start();
    fs::remove_file(&file).unwrap();
    recorder.signal(Signal::TERM).unwrap();
    let (status, words) = last_words(recorder);
    assert!(status == Some(3) && words.contains("deleted while"), "{words}");

    let recorder = start();
    fs::rename(&file, server.folder().join("kept.rediag")).unwrap();
    recorder.signal(Signal::TERM).unwrap();
    let (status, words) = last_words(recorder);
    assert!(
        status == Some(0) && words.contains("was moved") && !words.contains("Read it"),
        "{words}"
    );
}

#[test]
fn a_recording_that_was_cut_before_its_first_sample_says_so() {
    let server = Server::start(&[]).unwrap();
    let file = server.folder().join("watch.rediag");
    let path = file.to_str().unwrap();
    assert_eq!(run(&["record", &server.address(), "-o", path, "--for", "1s"]).status, 0);
    // The opening frame is written by itself, and is far smaller than one with an INFO.
    fs::File::options().write(true).open(&file).unwrap().set_len(800).unwrap();
    run(&["report", path]).assert_refused(3, "ends before its first sample");
}

#[test]
fn a_note_in_a_replay_that_cannot_be_kept_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("kept.rediag");
    std::fs::copy(crate::recording::KEPT, &recording).unwrap();
    let mut console = Console::open(&["replay", recording.to_str().unwrap()]);
    console.wait_for("quit");
    std::fs::create_dir(folder.path().join("kept.rediag.marks")).unwrap();
    console.press("n").press("paged").press(ENTER).wait_for("could not be kept");
}

#[test]
fn a_report_that_cannot_be_saved_is_refused_at_once_or_else_printed() {
    let server = Server::start(&[]).unwrap();
    let check = |file, span| run(&["check", &server.address(), "--for", span, "-o", file]);
    // Not even root can make a file there.
    check("/proc/report.txt", "1s").assert_refused(2, "no file can be made");

    let on_a_full_disk = check("/dev/full", "1s");
    on_a_full_disk.assert_refused(3, "went to standard output");
    assert!(on_a_full_disk.output.contains(&server.address()), "{on_a_full_disk:?}");
}
