//! Trouble on rediag's own side: its clock, its terminal, its agent and the application.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::support::pool_app;
use crate::support::servers::Fleet;

#[test]
fn the_clock_is_stepped_and_the_ssh_session_drops() {
    let server = Server::start(&[]).unwrap();
    let library = Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]).output();
    let library = String::from_utf8(library.unwrap().stdout).unwrap();
    let offset = server.folder().join("offset");
    let set_offset = |text: &str| {
        std::fs::write(offset.with_extension("new"), text).unwrap();
        std::fs::rename(offset.with_extension("new"), &offset).unwrap();
    };
    set_offset("+0");
    let variables = [
        ("LD_PRELOAD", library.trim()),
        ("FAKETIME_TIMESTAMP_FILE", offset.to_str().unwrap()),
        ("FAKETIME_CACHE_DURATION", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ];
    let mut watching = Watching::start_with(&[&server.address()], &variables, 1);
    set_offset("+2h");
    watching.event("clock was stepped forward by 2");
    set_offset("-1h");
    watching.event("clock was stepped back by 3");
    wait_for_samples(&server, 2);
    assert!(!watching.console.shows("stopped answering"));

    watching.answering("1/1").console.signal(Signal::HUP);
    watching.assert_recorded();
}

#[test]
fn a_killed_agent_is_started_again_and_a_killed_jvm_is_marked_as_lost() {
    let fleet = Fleet::cluster(2, 0, &[]).unwrap();
    let options = ["-Dmode=SINGLE", "-Dthreads=1"];
    let app = pool_app::start(pool_app::OLDEST_JEDIS, &fleet, &options);
    let pid_file = fleet.servers[0].folder().join("agent.pid");
    let agent = format!(
        "echo $$ >{}; exec {} agent --pid {}",
        pid_file.display(),
        program::REDIAG,
        app.pid()
    );
    let mut watching = Watching::start(&[&fleet.seed(), "--agent", &agent], 2);
    watching.console.wait_for("1 app");

    let pid = std::fs::read_to_string(&pid_file).unwrap().trim().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    watching.event("agent 1 was lost").event("agent 1 is being watched again");
    drop(app);
    watching.event("has ended").console.wait_for("1 app LOST");
    wait_for_samples(&fleet.servers[0], 2);
    watching.answering("2/2").quit();
}
