//! The commands that `--agent` runs.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::program::command;
use crate::support::servers::{OwnedChild, Server, wait_until};

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_hung_agent_gets_no_password_and_its_children_end_with_rediag() {
    let server = Server::start(&["requirepass hunter1"]).unwrap();
    let agent = "env > variables; sleep 120 & echo $! > pids; \
                 trap '' TERM; sleep 120 & echo $! >> pids; wait";
    let mut check = command(&["check", &server.address(), "--for", "10m", "--agent", agent]);
    check.current_dir(server.folder()).stdout(Stdio::null());
    for name in ["REDISCLI_AUTH", "VALKEYCLI_AUTH", "REDIAG_SENTINEL_AUTH"] {
        check.env(name, "hunter1");
    }
    let mut rediag = OwnedChild::spawn(check).unwrap();
    let written = |name| fs::read_to_string(server.folder().join(name)).unwrap_or_default();
    wait_until("the agent has two children", || Ok(written("pids").lines().count() == 2)).unwrap();

    rediag.signal(Signal::TERM).unwrap();
    rediag.wait().unwrap();
    wait_until("they have ended", || Ok(!written("pids").lines().any(is_running))).unwrap();
    assert!(written("variables").contains("PATH=") && !written("variables").contains("hunter1"));
}
