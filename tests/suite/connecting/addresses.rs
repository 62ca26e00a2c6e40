//! Where the servers are: target forms, NAT, Sentinel and proxies.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use super::*;
use crate::support::program::alarms;
use crate::support::pty::Console;
use crate::support::servers::{Fleet, OwnedChild};

#[test]
fn redis_cli_command_lines_work_with_the_name_changed() {
    let settings = ["unixsocket redis.sock", "bind 127.0.0.1 ::1"];
    let fleet = Fleet::standalone(1, &settings).unwrap();
    let (primary, port) = (&fleet.servers[0], fleet.servers[0].port());
    let socket = primary.folder().join("redis.sock").display().to_string();
    for line in [
        format!("-h localhost -p 1 -p {port} -c -3 -e --raw --no-auth-warning -t 0 -i 0.1"),
        format!("-h ::1 -p {port} -2 -a unneeded"),
        format!("-u redis://localhost:{}/2", fleet.servers[1].port()),
        format!("-p 0 -s {socket}"),
        format!("VALKEYCLI_PORT={port}"),
        format!("valkey://[::1]:{port}"),
        format!("localhost:{port},127.0.0.1:{port},{}", fleet.servers[1].address()),
    ] {
        assert_watches(&line, 2);
    }
    assert_reaches(&format!("unix://{socket}"), 2);
    assert_verifies(&format!("-h ::1 -p {port} -n 3"));
    wait_for_reply(primary, "INFO commandstats", "cmdstat_select:");
}

#[test]
fn a_dead_seed_does_not_hide_a_cluster() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    assert_reaches(&format!("127.0.0.1:1,localhost:{}", fleet.servers[1].port()), 3);
}

/// Its nodes reach each other, and announce ports 1 to 3 to clients, where nothing listens.
fn cluster_behind_nat() -> [Server; 3] {
    let servers = [1, 2, 3].map(|port| {
        Server::start(&["cluster-enabled yes", &format!("cluster-announce-port {port}")]).unwrap()
    });
    for (index, server) in servers.iter().enumerate() {
        let slots: Vec<_> = (index * 16_384 / 3..(index + 1) * 16_384 / 3).collect();
        let mut connection = server.connect().unwrap();
        redis::cmd("CLUSTER").arg("ADDSLOTS").arg(slots).exec(&mut connection).unwrap();
        server.run(&format!("CLUSTER MEET 127.0.0.1 {}", servers[(index + 1) % 3].port())).unwrap();
    }
    for (server, port) in itertools::iproduct!(&servers, 1..=3) {
        wait_for_reply(server, "CLUSTER NODES", &format!(" 127.0.0.1:{port}@"));
        wait_for_reply(server, "CLUSTER INFO", "cluster_state:ok");
    }
    servers
}

#[test]
fn nodes_behind_nat_are_not_called_down_and_can_be_mapped() {
    let servers = cluster_behind_nat();
    let seed = servers[0].address();
    let report =
        check_that(&seed, |report| program::entry(report, "findings", "node-down").is_some());
    assert_eq!(states(&report), ["ok", "unreachable", "unreachable"]);
    assert_some(&report, "nodes", "detail", "NAT, Docker or a tunnel, add --map 127.0.0.1:2=");
    assert!(!alarms(&report).contains(&"node-down"), "{:#}", report["findings"]);
    Console::open(&[&seed]).wait_for("1/3 answer").wait_for("add --map 127.0.0.1:2=");

    let addresses = || servers.iter().map(Server::address);
    assert_watches(&addresses().collect::<Vec<_>>().join(","), 3);
    let maps: String = addresses()
        .zip(1..)
        .map(|(real, port)| format!(" --map 127.0.0.1:{port}={real}"))
        .collect();
    assert_reaches(&(seed + &maps), 3);
}

fn sentinel_of(fleet: &Fleet, settings: &[&str]) -> Server {
    let monitor = format!("sentinel monitor orders 127.0.0.1 {} 1", fleet.servers[0].port());
    Server::start(&[&[&monitor, "sentinel auth-pass orders hunter1"], settings].concat()).unwrap()
}

#[test]
fn a_sentinel_is_followed_through_a_failover_and_its_own_loss() {
    let settings = ["requirepass hunter1", "masterauth hunter1", "user ops on >hunter2 ~* +@all"];
    let fleet = Fleet::standalone(1, &settings).unwrap();
    let mut sentinel = sentinel_of(&fleet, &[]);
    let line = format!("{} --user ops -a hunter2", sentinel.address());
    assert_reaches(&line, 2);

    let mut console = Console::open(&line.split(' ').collect::<Vec<_>>());
    console.wait_for("2/2 answer").press("t");
    wait_until("the failover starts", || Ok(sentinel.run("SENTINEL FAILOVER orders").is_ok()))
        .unwrap();
    console.wait_for(&format!("{} became a primary", fleet.servers[1].address()));
    sentinel.kill().unwrap();
    console.wait_for("A Sentinel was lost").wait_for("2/2 answer");
}

#[test]
fn a_sentinel_may_have_a_password_of_its_own() {
    let fleet = Fleet::standalone(0, &["requirepass hunter1"]).unwrap();
    let sentinel = sentinel_of(&fleet, &["requirepass hunter2"]);
    let address = sentinel.address();
    assert_refused(&format!("{address} -a hunter2"), "the Sentinel's with --sentinel-pass");
    assert_refused(&format!("{address} --sentinel-pass hunter1"), "the Sentinel's password");
    assert_reaches(&format!("{address} -a hunter1 --sentinel-pass hunter2"), 1);

    let rule = run("acl --sentinel", "").output;
    sentinel.run(&format!("ACL SETUSER ops on >hunter3 {}", rule.trim())).unwrap();
    let line = format!("REDIAG_SENTINEL_AUTH=hunter3 {address} -a hunter1 --sentinel-user ops");
    assert_watches(&line, 1);
}

#[test]
fn behind_twemproxy_it_says_what_cannot_be_seen() {
    let server = Server::start(&[]).unwrap();
    let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [listen, statistics] = free.map(|listener| listener.local_addr().unwrap());
    let pool = format!(
        "cache:\n  listen: {listen}\n  redis: true\n  servers:\n   - {}:1\n",
        server.address()
    );
    std::fs::write(server.folder().join("proxy.yml"), pool).unwrap();
    let mut command = Command::new("nutcracker");
    command.args(["-c", "proxy.yml", "-a", "127.0.0.1", "-s", &statistics.port().to_string()]);
    command.current_dir(server.folder()).stderr(Stdio::null());
    // Debian installs it where only root's PATH looks.
    command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
    let _proxy = OwnedChild::spawn(command).unwrap();
    wait_until("the proxy listens", || Ok(TcpStream::connect(listen).is_ok())).unwrap();

    let report = assert_watches(&listen.to_string(), 1);
    assert!(report["nodes"][0]["round_trip_ms"].is_number());
    assert_some(&report, "not_checked", "reason", "as a proxy does; give rediag the addresses");
    assert!(alarms(&report).is_empty(), "{:#}", report["findings"]);
    // Only the round trip can be seen.
    assert!(of_each(&report, "ruled_out", "playbook").iter().all(|&it| it == "node-stall"));
    let run = run("verify round-trips --allow write", &listen.to_string());
    assert!(run.status == 3 && server.query::<u64>("DBSIZE").unwrap() == 0, "{run:?}");
}
