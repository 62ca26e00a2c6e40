//! A bad path to a node that is well.

use std::time::Duration;

use super::*;
use crate::support::relay::Relay;
use crate::support::servers::Fleet;

/// The second node is reached through the relay.
fn stage() -> (Fleet, Relay, Watching) {
    let fleet = Fleet::cluster(2, 0, &[]).unwrap();
    let relay = Relay::to(&fleet.servers[1]);
    let map = format!("{}={}", fleet.servers[1].address(), relay.address());
    let watching = Watching::start(&[&fleet.seed(), "--map", &map], 2);
    (fleet, relay, watching)
}

#[test]
fn a_half_open_connection_is_replaced_and_closed() {
    let (fleet, relay, mut watching) = stage();
    relay.lose_connections();
    watching.event_of(&fleet.servers[1], "stopped answering").marks_as("HANGING");
    wait_for_samples(&fleet.servers[0], 2);
    watching.event("the path had lost it").event_of(&fleet.servers[1], "answers again");
    wait_until("only one connection is open", || Ok(relay.state().open == 1)).unwrap();
    watching.quit();
}

#[test]
fn a_slow_link_is_kept() {
    let (fleet, relay, mut watching) = stage();
    relay.state().delay = Duration::from_millis(1400);
    let slow = &fleet.servers[1];
    watching.event_of(slow, "stopped answering").event_of(slow, "answers again");
    relay.state().delay = Duration::ZERO;
    wait_for_samples(slow, 2);
    assert_eq!(relay.state().accepted, 1);
    watching.answering("2/2").quit();
}

#[test]
fn a_cut_reply_costs_no_sample_and_reconnecting_backs_off() {
    let (fleet, relay, mut watching) = stage();
    relay.state().cuts_next_reply = true;
    watching.event("was closed, and has been reopened");
    assert!(!watching.console.shows("cannot be reached"));

    relay.state().hangs_up = true;
    watching.event_of(&fleet.servers[1], "cannot be reached");
    let before = relay.state().accepted;
    wait_for_samples(&fleet.servers[0], 12);
    assert!(relay.state().accepted - before <= 6);
    relay.state().hangs_up = false;
    watching.event_of(&fleet.servers[1], "answers again").answering("2/2").quit();
}

#[test]
fn a_seed_whose_tunnel_closes_is_reached_at_its_own_address() {
    let fleet = Fleet::cluster(2, 0, &[]).unwrap();
    let tunnel = Relay::to(&fleet.servers[0]);
    let mut watching = Watching::start(&[tunnel.address()], 2);
    drop(tunnel);
    wait_for_samples(&fleet.servers[0], 3);
    watching.answering("2/2").quit();
}
