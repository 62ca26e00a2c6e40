//! Processes in namespaces of their own, as in pods.

use super::{assert_unread, client, hosts_of_processes};
use crate::support::apps::App;
use crate::support::network::{Network, SERVER};
use crate::support::program::{self, Run};
use crate::support::pty::{Console, ENTER};
use crate::support::sandbox::{Sandbox, Sandboxes};
use crate::support::servers::Fleet;

const SERVICE: &str = "10.96.0.1";

#[test]
fn pods_are_compared_and_one_that_calls_another_server_is_left_alone() {
    let (network, sandboxes) = (Network::start(), Sandboxes::new());
    let stranger = network.router.neighbour(3);
    let _other_server = stranger.start_redis();
    network.router.run(&format!(
        "nft 'add table ip services; add chain ip services pass {{ type nat hook prerouting priority -100; }};
         add rule ip services pass ip daddr {SERVICE} dnat to 10.0.2.2'"
    ));
    let through_service = format!("{SERVICE}:7000");
    let pods = [
        ("pod/shop-a", SERVER, 2),
        ("pod/shop-b", through_service.as_str(), 2),
        ("pod/shop-c", SERVER, 40),
        ("pod/other", "10.0.3.2:7000", 2),
    ];
    let mut running = Vec::new();
    for ((name, address, connections), number) in pods.into_iter().zip(4..) {
        let host = network.router.neighbour(number);
        let sandbox = sandboxes.add_under(name, |command| host.inside(command));
        running.push((App::start(sandbox.inside(&client(address, connections))), sandbox, host));
    }

    let via = format!("{} --net", sandboxes.via_as_their_user());
    let names = pods.map(|pod| pod.0).join("\n");
    let recording = sandboxes.path("pods.rediag").display().to_string();
    let record = ["record", SERVER, "--via", &via, "--on", &names, "--for", "9s", "-o", &recording];
    assert_eq!(Run::of(network.router.inside(&program::command(&record))).status, 0);

    let report = program::report(&[&recording]);
    assert_eq!(hosts_of_processes(&report), ["pod/shop-a", "pod/shop-b", "pod/shop-c"]);
    assert_unread(&report, "pod/other", "call 10.0.3.2:7000");
    let instances = report["instances"].as_array().unwrap().iter();
    let odd: Vec<_> = instances.filter(|instance| instance["is_odd"] == true).collect();
    assert!(odd.len() == 1 && odd[0]["connections"] == 40, "{}", report["instances"]);
    let text = program::run(&["report", &recording]).output;
    assert!(text.contains("connections 40, where its peers have 2"), "{text}");
    let redacted = program::run(&["report", "--redact", "--format", "json", &recording]).output;
    assert!(!redacted.contains("shop-") && redacted.contains("\"is_odd\": true"), "{redacted}");
}

#[test]
fn the_console_follows_processes_and_hosts_as_they_come_and_go() {
    let (fleet, sandboxes) = (Fleet::standalone(0, &[]).unwrap(), Sandboxes::new());
    let (steady, passing) = (sandboxes.add("app1"), sandboxes.add("app2"));
    let start = |sandbox: &Sandbox, connections| {
        App::start(sandbox.inside(&client(&fleet.seed(), connections)))
    };
    let _apps = [start(&steady, 1), start(&passing, 1)];
    let mut console =
        Console::open(&[&fleet.seed(), "--via", &sandboxes.via(), "--on", "app1,app2"]);
    console.wait_for("Findings").press("i").wait_for("2 processes on 2 hosts;");

    let mut newcomer = start(&steady, 30);
    console.wait_for("> * app1 pid").wait_for("connections 30, where its peers have 1");
    console.press(ENTER).wait_for("30 connections").press("\x1b").wait_for("Instances:");
    drop(newcomer.child.stdin.take());
    console.wait_for("2 processes on 2 hosts;");

    drop(passing);
    console.wait_for("1 host FAILED").wait_for("app2 FAILED:");
    let replacement = sandboxes.add("app2");
    let _app = start(&replacement, 1);
    console.wait_for("2 processes on 2 hosts;").press("t").wait_for("app2 is being watched again");
    assert_eq!(console.press("q").exit_status(), 0);
}
