//! The lab leaves nothing behind, however it ends.

use std::net::TcpStream;
use std::path::Path;

use rustix::process::Signal;

use crate::support::program::{Lab, Run, check, command, run};
use crate::support::pty::Console;
use crate::support::servers::wait_until;

#[test]
fn no_server_outlives_the_lab() {
    for signal in [Signal::INT, Signal::KILL] {
        let mut lab = Lab::fixed("topology-storm");
        let report = check("1s", &lab.arguments);
        let addresses = report["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|node| node["address"].as_str().unwrap());
        let folders: Vec<String> = addresses.clone().map(folder_of).collect();
        lab.child.signal(signal).unwrap();
        lab.child.wait().unwrap();
        for address in addresses {
            wait_until("the server has gone", || Ok(TcpStream::connect(address).is_err())).unwrap();
        }
        for folder in folders {
            assert_eq!(Path::new(&folder).exists(), signal == Signal::KILL);
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

fn folder_of(address: &str) -> String {
    let mut connection = redis::Client::open(format!("redis://{address}")).unwrap();
    let (_, folder): (String, String) =
        redis::cmd("CONFIG").arg("GET").arg("dir").query(&mut connection).unwrap();
    folder
}

#[test]
fn it_says_what_is_missing_or_misspelt() {
    run(&["lab", "topology-strom"]).assert_refused(2, "`topology-storm`");
    let mut without_a_server = command(&["lab", "topology-storm"]);
    without_a_server.env("PATH", "");
    let run = Run::of(without_a_server);
    assert!(run.status == 3 && run.errors.contains("valkey-server is on PATH"), "{run:?}");
}

#[test]
fn the_demo_is_the_console_on_a_lab() {
    let mut console = Console::open(&["demo", "topology-storm"]);
    console.wait_for("LIVE").wait_for("one for each PSETEX").show("Commands").wait_for("▲");
    assert_eq!(console.press("q").exit_status(), 0);
}
