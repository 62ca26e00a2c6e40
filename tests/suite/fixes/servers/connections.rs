//! Too many connections, and connections that are too brief.

use super::*;

fn idle_connections(server: &Server, count: usize) -> Vec<redis::Connection> {
    let connections = (0..count).map(|_| server.connect().unwrap()).collect();
    // The first look at the clients must already find them idle.
    wait_for(server, "CLIENT LIST", "idle=3 ");
    connections
}

#[test]
fn a_crowded_node_gets_a_higher_limit_and_closes_idle_connections() {
    let server = Server::start(&["maxclients 60"]).unwrap();
    let _leak = idle_connections(&server, 55);
    let report = look_at(&server);
    let raise = Offered::in_report(&report, "connection-limit/raise-limit");
    raise.try_setting(&server, "maxclients", |_| assert_over(&server, "connection-limit"));
    let close = Offered::in_report(&report, "connection-limit/close-idle");
    close.try_setting(&server, "timeout", |seconds| assert_eq!(seconds, "300"));
}

#[test]
fn a_shorter_timeout_is_kept_and_a_node_without_memory_gets_no_more_connections() {
    let server = Server::start(&["maxclients 60", "timeout 240", "maxmemory 50mb"]).unwrap();
    let _leak = idle_connections(&server, 55);
    let report = look_with_limits(&server, "connection-limit", &[("connection_bytes", 1e6)]);
    assert_not_offered(&report, "connection-limit/close-idle");
    assert_only_says(&Offered::in_report(&report, "connection-limit/raise-limit"), "maxmemory");
}

#[test]
fn the_holder_of_a_full_node_is_found_without_a_connection() {
    let server = Server::start(&["maxclients 3"]).unwrap();
    let _holders = [(); 3].map(|()| server.connect().unwrap());
    let find = Offered::in_report(&look_at(&server), "connection-limit/find-holder");
    assert_eq!(find.paste().trim(), "3 127.0.0.1");
}

#[test]
fn refusals_on_a_nearly_empty_node_are_not_put_down_to_its_limit() {
    let server = Server::start(&["maxclients 40"]).unwrap();
    let client = redis::Client::open(("127.0.0.1", server.port())).unwrap();
    // Connecting waits for the node's answer, so all of a burst's connections are open together.
    let _bursts = looping(1300, move || {
        drop((0..45).map(|_| client.get_connection()).collect::<Vec<_>>());
    });
    let report = look_with_limits(&server, "connection-limit", &[("nearly_full", 2.0)]);
    assert_not_offered(&report, "connection-limit/raise-limit");
    assert_only_says(&Offered::in_report(&report, "connection-limit/read-refusal"), "DENIED");
}

#[test]
fn cheap_churn_is_a_note_that_names_no_library_that_was_not_found() {
    let server = Server::start(&[]).unwrap();
    let client = redis::Client::open(("127.0.0.1", server.port())).unwrap();
    let _requests = looping(30, move || {
        let _ = client.get_connection().and_then(|mut it| redis::Cmd::get("page").exec(&mut it));
    });
    let report = look_at(&server);
    assert_eq!(finding(&report, "connection-churn")["severity"], "note");
    let reuse = Offered::in_report(&report, "connection-churn/reuse");
    assert!(!["Jedis", "Lettuce", "PHP"].iter().any(|it| reuse.words.contains(it)), "{reuse:?}");
}

#[test]
fn connections_that_pile_up_are_not_said_to_be_kept_as_they_should() {
    let server = Server::start(&[]).unwrap();
    let (address, mut leaked) = (server.address(), Vec::new());
    let _leak = looping(70, move || leaked.push(std::net::TcpStream::connect(&address)));
    let report = look_at(&server);
    let reason = entry(&report, "ruled_out", "connection-churn").unwrap().to_string();
    assert!(reason.contains("the number that stay open rises"), "{reason}");
}

#[test]
fn a_limit_that_comes_from_too_few_open_files_is_not_simply_raised() {
    let server = Server::start(&["maxclients 992"]).unwrap();
    let report = look_with_limits(&server, "connection-limit", &[("nearly_full", 0.0)]);
    assert_not_offered(&report, "connection-limit/raise-limit");
    let raise = Offered::in_report(&report, "connection-limit/raise-file-limit");
    assert_only_says(&raise, "1024 open files");
}
