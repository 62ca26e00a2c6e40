//! Running a benchmark where it can see no other process, and reach no network but its own loopback.

use std::env;
use std::process::Command;

const FLAG: &str = "--isolated";

/// Whatever has to be downloaded must be there before this runs.
pub fn itself() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]);
    // The shell stays, since the first process of a namespace ignores most signals.
    command.args(["sh", "-c", "ip link set lo up && \"$@\"; exit", "sh"]);
    command.arg(env::current_exe().unwrap()).arg(FLAG);
    command
}

pub fn is_inside() -> bool {
    env::args().any(|word| word == FLAG)
}
