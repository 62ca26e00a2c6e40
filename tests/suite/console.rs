//! The console in a real terminal.

use rustix::process::Signal;

use crate::support::program::run;
use crate::support::pty::{Console, ENTER, RIGHT};
use crate::support::servers::Server;
use crate::support::traffic::Traffic;

#[test]
fn without_a_terminal_it_says_what_to_use_instead() {
    for arguments in [&["127.0.0.1:1"][..], &["demo"], &["replay", "file"]] {
        run(arguments).assert_refused(2, "rediag check");
    }
}

#[test]
fn a_wrong_password_ends_it_with_the_terminal_restored() {
    let server = Server::start(&["requirepass right"]).unwrap();
    let mut console = Console::open(&[&server.address(), "-a", "wrong"]);
    assert_eq!(console.exit_status(), 3);
    console.wait_for("refused the password");
}

#[test]
fn it_survives_any_size_and_gives_the_terminal_back_on_a_signal() {
    let server = Server::start(&[]).unwrap();
    let _traffic = Traffic::start(&server, &["INCR visits"]);
    let mut console = Console::open(&[server.address()]);
    console
        .wait_for("No incident found")
        .show("Commands")
        .press(RIGHT)
        .press(ENTER)
        .wait_for("INCR on all nodes");
    console.resize(9, 3).resize(200, 50).wait_for("min ago");
    assert_eq!(console.signal(Signal::TERM).exit_status(), 0);
    console.wait_for("rediag replay");
}

#[test]
fn no_key_is_left_unread_beside_a_resize() {
    let server = Server::start(&[]).unwrap();
    let mut console = Console::open(&[server.address()]);
    console.wait_for("No incident found").press("n").wait_for("Note for the timeline");
    for round in 0..200 {
        console.resize(80 + round % 2, 24).press(&format!("\x7f\x7f\x7f\x7f#{round:03}"));
        console.wait_for(&format!("#{round:03}"));
    }
}

#[test]
fn no_key_is_left_unread_after_a_burst() {
    let server = Server::start(&[]).unwrap();
    let mut console = Console::open(&[server.address()]);
    // A stalled link delivers what was typed all at once, and crossterm reads 1,024 bytes at a time.
    console.wait_for("No incident found").press(&format!("{}n", "k".repeat(1100)));
    console.wait_for("Note for the timeline");
}

#[test]
fn pausing_looks_back_while_sampling_goes_on() {
    let server = Server::start(&[]).unwrap();
    let mut console = Console::open(&[server.address()]);
    console.wait_for("No incident found").press(" ").wait_for("PAUSED");
    let _traffic = Traffic::start(&server, &["INCR visits"]);
    console.wait_until("time going by", |console| {
        (3..60).any(|seconds| console.shows(&format!("({seconds} s ago)")))
    });
    assert!(!console.shows("INCR"));
    console
        .press("{")
        .wait_for("Taking the first samples")
        .press(" ")
        .wait_for("LIVE")
        .wait_for("INCR");
}

#[test]
fn a_refresh_is_asked_only_of_the_process_in_view() {
    let (server, folder) = (Server::start(&[]).unwrap(), tempfile::tempdir().unwrap());
    let heard = |name: &str| folder.path().join(name);
    let mut arguments = vec![server.address(), "--allow".to_owned(), "attach".to_owned()];
    for name in ["cart", "shop"] {
        let hello = serde_json::json!({"type": "hello", "name": name});
        // The last command keeps the shell, and so the agent's output, open.
        let agent = format!("echo '{hello}'; cat > {}; true", heard(name).display());
        arguments.extend(["--agent".to_owned(), agent]);
    }
    let snapshots =
        |name| std::fs::read_to_string(heard(name)).unwrap_or_default().matches("snapshot").count();
    let mut console = Console::open(&arguments);
    console
        .show("Waits")
        .wait_for("cart (agent 1), 1 of 2")
        .press(RIGHT)
        .wait_for("shop (agent 2)");
    console.press("r").wait_until("the request arrives", |_| snapshots("shop") == 1);
    console.press("r").wait_until("another arrives", |_| snapshots("shop") == 2);
    assert_eq!(snapshots("cart"), 0);
}

#[test]
fn a_note_reaches_the_timeline_and_the_summary_the_clipboard() {
    let server = Server::start(&[]).unwrap();
    let mut console = Console::open(&[server.address()]);
    console.wait_for("No incident found").press("n").wait_for("Note for the timeline");
    console
        .press("\x1b[200~paged the\nteam q\x1b[201~")
        .press(ENTER)
        .press("t")
        .wait_for("Note: paged the team q");
    console
        .press("c")
        .wait_until("a request to copy", |console| console.transcript().contains("\x1b]52;c;"));
}

#[test]
fn a_recording_that_cannot_be_written_is_said_and_the_console_carries_on() {
    let server = Server::start(&[]).unwrap();
    let mut console = Console::open_with(&[server.address()], &[("XDG_STATE_HOME", "/dev/null")]);
    console.wait_for("Not recording").wait_for("No incident found");
}

#[test]
fn hostile_names_stay_text() {
    let server = Server::start(&["slowlog-log-slower-than 0"]).unwrap();
    // Valkey logs commands of its own as it starts.
    server.run("SLOWLOG RESET").unwrap();
    server.run("GET \x1b]0;owned\x07\u{202e}鍵").unwrap();
    server.run("CONFIG SET slowlog-log-slower-than -1").unwrap();
    let mut console = Console::open(&[server.address()]);
    console.wait_for("No incident found").show("Slowlog").press("/GET ").wait_for("?]0;owned??鍵");
    assert!(!console.transcript().contains("\x1b]0;"));
}

#[test]
fn with_no_server_installed_every_demo_plays_its_recording() {
    for (keys, finding) in [
        ("\r", "one for each PSETEX"),
        ("j\r", "cross-slot-mget,"),
        ("jj\r", "pool-deadlock,"),
        ("jjj\r", "threaded.py"),
    ] {
        let mut console =
            Console::open_with(&["demo", "--ascii"], &[("PATH", ""), ("NO_COLOR", "1")]);
        console.wait_for("Choose an incident").press(keys).wait_for("this is a real recording");
        console.press("+++").wait_for(finding);
        let transcript = console.transcript();
        assert!(transcript.is_ascii() && !transcript.contains("38;5;"));
        assert_eq!(console.press("q").exit_status(), 0);
    }
}
