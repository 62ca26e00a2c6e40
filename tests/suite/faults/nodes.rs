//! Nodes that die, stall, refuse, and change places.

use rustix::process::Signal;

use super::*;
use crate::support::servers::Fleet;

#[test]
fn the_seed_is_killed_and_comes_back_loading() {
    let mut fleet = Fleet::cluster(3, 0, &["key-load-delay 250000", "rdbcompression no"]).unwrap();
    // A node that is loading answers after every 2 MB. The tag's slot is the first node's.
    for number in 0..60 {
        fleet.servers[0].run(&format!("SETRANGE {{b}}{number} 1050000 x")).unwrap();
    }
    fleet.servers[0].run("SAVE").unwrap();
    let mut watching = Watching::start(&[&format!("localhost:{}", fleet.servers[0].port())], 3);

    fleet.servers[0].kill().unwrap();
    watching.event_of(&fleet.servers[0], "cannot be reached").answering("2/3");
    watching.marks_as("UNREACHABLE");
    wait_for_samples(&fleet.servers[1], 2);
    fleet.servers[0].restart().unwrap();
    let seed = &fleet.servers[0];
    watching.event_of(seed, "restarted").event_of(seed, "is loading its data");
    // Before 7.0 this is refused, and the load takes its time.
    let _ = seed.run("CONFIG SET key-load-delay 0");
    watching.event_of(seed, "answers again").answering("3/3");
    wait_for_samples(seed, 2);
    assert!(!watching.console.shows(" left"), "{}", watching.console.screen());
    watching.quit();
}

#[test]
fn a_node_is_frozen_paused_and_busy() {
    let fleet = Fleet::cluster(2, 0, &["lua-time-limit 100"]).unwrap();
    let (sick, well) = (&fleet.servers[0], &fleet.servers[1]);
    let mut watching = Watching::start(&[&fleet.seed()], 2);

    sick.signal(Signal::STOP).unwrap();
    watching.event_of(sick, "stopped answering").answering("1/2").marks_as("HANGING");
    wait_for_samples(well, 2);
    sick.signal(Signal::CONT).unwrap();
    watching.event_of(sick, "answers again");

    sick.run("CLIENT PAUSE 2500 ALL").unwrap();
    watching.event_of(sick, "stopped answering").event_of(sick, "answers again");

    let mut script = sick.connect().unwrap();
    let endless = redis::cmd("EVAL").arg("while true do end").arg(0).get_packed_command();
    script.send_packed_command(&endless).unwrap();
    watching.event_of(sick, "answers BUSY").answering("1/2").marks_as("BUSY");
    wait_for_samples(well, 2);
    sick.run("SCRIPT KILL").unwrap();
    watching.event_of(sick, "answers again").answering("2/2").quit();
    assert!(!watching.console.transcript().contains("reopened"));
}

#[test]
fn a_node_is_at_maxclients_and_out_of_memory() {
    let server = Server::start(&[]).unwrap();
    let mut watching = Watching::start(&[&server.address()], 1);
    let mut operator = server.connect().unwrap();
    let mut run = |command: &str| {
        redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).exec(&mut operator)
    };
    run("CONFIG SET maxclients 1").unwrap();
    watching.event("connection-limit").answering("1/1");
    run("CLIENT KILL TYPE normal").unwrap();
    watching.event_of(&server, "refuses connections at maxclients").marks_as("FULL");
    run("CONFIG SET maxclients 100").unwrap();
    watching.event_of(&server, "answers again");

    run("CONFIG SET maxmemory 1").unwrap();
    watching.console.wait_until("a finding about memory", |console| {
        server.run("SET a b").is_err() && console.shows("memory")
    });
    watching.answering("1/1").quit();
}

#[test]
fn a_cluster_fails_over_reshards_grows_and_shrinks() {
    let fleet = Fleet::cluster(3, 1, &["cluster-allow-replica-migration no"]).unwrap();
    let [old, giver, taker, new] = &fleet.servers[..] else { unreachable!() };
    let mut watching = Watching::start(&[&fleet.seed()], 4);
    let id = |server: &Server| server.query::<String>("CLUSTER MYID").unwrap();

    new.run("CLUSTER FAILOVER TAKEOVER").unwrap();
    watching.event_of(new, "became a primary").event_of(old, "became a replica");

    taker.run(&format!("CLUSTER SETSLOT 6000 IMPORTING {}", id(giver))).unwrap();
    giver.run(&format!("CLUSTER SETSLOT 6000 MIGRATING {}", id(taker))).unwrap();
    for server in [taker, giver] {
        server.run(&format!("CLUSTER SETSLOT 6000 NODE {}", id(taker))).unwrap();
    }
    let added = Server::start(&["cluster-enabled yes"]).unwrap();
    for server in &fleet.servers {
        server.run(&format!("CLUSTER MEET 127.0.0.1 {}", added.port())).unwrap();
    }
    watching.event_of(taker, "now serves 5,463 slots").event_of(&added, "joined").answering("5/5");

    for server in &fleet.servers {
        // From 7.2 the others may already have heard of it.
        let _ = server.run(&format!("CLUSTER FORGET {}", id(&added)));
    }
    added.run("CLUSTER RESET").unwrap();
    watching.event_of(&added, "left").answering("4/4").quit();
}
