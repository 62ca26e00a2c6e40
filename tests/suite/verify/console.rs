//! The Verify view, in a real terminal.

use super::*;
use crate::support::pool_app::{self, NEWEST_JEDIS};
use crate::support::pty::{Console, DOWN, ENTER};
use crate::support::servers::Fleet;

fn show_view(console: &mut Console) -> &mut Console {
    console.wait_for("Findings").press("v").wait_for("not run")
}

#[test]
fn a_diagnosis_sets_the_run_and_its_result_joins_the_recording() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = pool_app::start(NEWEST_JEDIS, &fleet, &["-Dthreads=60", "-Dpool=3"]);
    pool_app::settled_ledger(&mut app);
    let pid = app.pid().to_string();
    let mut console = Console::open(&[&fleet.seed(), "--pid", &pid, "--allow", "attach"]);
    console.wait_for("60 threads are deadlocked");
    show_view(&mut console).wait_for("(pools of 3)").press(ENTER).wait_for("Load: 60 callers");
    assert_eq!(key_count(&fleet.servers), 0);

    console
        .press(DOWN)
        .press(ENTER)
        .wait_for("Stuck callers")
        .wait_for("THE REPAIR WOULD HELP: pool-deadlock");
    assert_eq!(key_count(&fleet.servers), 0);
    console.press("1").wait_for("cmds 0/s");
    assert_eq!(console.press("q").exit_status(), 0);
    let transcript = console.wait_for("rediag replay").transcript();
    let recording = transcript.split_whitespace().last().unwrap();
    let report = program::run(&["report", recording, "--format", "json"]).json();
    assert_eq!(report["verifications"][0]["verdict"], "fixed");
    assert!(report["commands_sent"]["unlink"].as_u64() >= Some(200));
}

#[test]
fn quitting_in_the_middle_removes_the_keys() {
    let fleet = Fleet::cluster(1, 0, &[]).unwrap();
    let mut console = Console::open(&[fleet.seed()]);
    show_view(&mut console).press(ENTER).wait_for("Allow `write`").press(DOWN).press(ENTER);
    console.wait_for("Median latency");
    assert_eq!(key_count(&fleet.servers), 200);
    assert_eq!(console.press("q").exit_status(), 0);
    console.wait_for("its keys were removed");
    assert_eq!(key_count(&fleet.servers), 0);
}
