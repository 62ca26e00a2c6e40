//! Nodes that are paused or stopped.

use rustix::process::Signal;

use super::*;
use crate::support::versions::is_before_7;

fn held_writer(server: &Server) -> OwnedChild {
    let writer = repeating(server, "0.1", &["INCR", "visits"]);
    wait_for(server, "CLIENT LIST", "idle=3 flags=b");
    writer
}

#[test]
fn a_pause_is_lifted_only_where_no_replica_could_be_taking_over() {
    let mut fleet = Fleet::standalone(1, &[]).unwrap();
    let mut tool = fleet.servers[0].connect().unwrap();
    redis::cmd("CLIENT").arg("SETNAME").arg("upgrade").exec(&mut tool).unwrap();
    redis::cmd("CLIENT").arg("PAUSE").arg(600_000).arg("WRITE").exec(&mut tool).unwrap();
    let _writer = held_writer(&fleet.servers[0]);
    let lift = Offered::in_report(&look_at(&fleet.servers[0]), "node-stall/unpause");
    assert_only_says(
        &lift,
        if is_before_7(&fleet.servers[0]) { "Find the tool" } else { "(upgrade" },
    );

    fleet.servers[1].kill().unwrap();
    let primary = &fleet.servers[0];
    wait_for(primary, "INFO replication", "connected_slaves:0");
    Offered::in_report(&look_at(primary), "node-stall/unpause").paste();
    wait_until("the write has run", || Ok(key_count(primary) == 1)).unwrap();
}

#[test]
fn a_failover_that_waits_for_a_stopped_replica_is_aborted() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let [primary, replica] = &fleet.servers[..] else { unreachable!() };
    wait_for(primary, "INFO replication", "state=online");
    replica.signal(Signal::STOP).unwrap();
    primary.run("SET unseen 1").unwrap();
    primary.run("FAILOVER").unwrap();
    let _writer = held_writer(primary);
    let report = look_at(primary);
    Offered::in_report(&report, "node-stall/abort-failover").paste();
    wait_until("the write has run", || Ok(key_count(primary) == 2)).unwrap();
    assert_eq!(primary.info::<String>("role").unwrap(), "master");

    let processes = Offered::in_report(&report, "node-stall/look-at-host").paste();
    let stopped = Regex::new(&format!(r"(?m)^ *\d+ T.*:{}", replica.port())).unwrap();
    assert!(stopped.is_match(&processes), "{processes}");
}

#[test]
fn a_stall_under_client_pause_is_put_down_to_the_tool() {
    let server = Server::start(&[]).unwrap();
    // Each pause and each rest is longer than the time between two samples.
    let _tool = repeating(&server, "3", &["CLIENT", "PAUSE", "1600"]);
    let report = check("8s", &[server.address()]);
    if is_before_7(&server) {
        return assert_eq!(report["findings"][0]["playbook"], "node-stall");
    }
    assert_only_says(&Offered::in_report(&report, "node-stall/find-pauser"), "lifted early");
}

#[test]
fn when_every_host_stalls_the_node_is_timed_from_elsewhere() {
    let servers = [(); 2].map(|()| Server::start(&[]).unwrap());
    servers.iter().for_each(|server| server.signal(Signal::STOP).unwrap());
    let two_hosts = format!("{},localhost:{}", servers[0].address(), servers[1].port());
    let report = run(&["check", "--format=json", "--for", SPAN, &two_hosts]).json();
    servers.iter().for_each(|server| server.signal(Signal::CONT).unwrap());
    let figures = Offered::in_report(&report, "node-stall/time-elsewhere").paste();
    assert_eq!(figures.split_whitespace().count(), 4, "{figures}");
}

#[test]
fn a_stall_is_not_ruled_out_on_a_node_that_never_answers_quickly() {
    let server = Server::start(&[]).unwrap();
    let path = crate::support::relay::Relay::to(&server);
    path.state().delay = std::time::Duration::from_millis(800);
    let report = check(SPAN, &[path.address()]);
    assert!(entry(&report, "ruled_out", "node-stall").is_none(), "{report:#}");
}
