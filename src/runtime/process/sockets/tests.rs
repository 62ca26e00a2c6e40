use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};

use super::*;
use crate::evidence::process::Usage;
use crate::evidence::sockets::{PeerSockets, WaitKind};

/// This process's connections to one peer.
fn read(table: &Table, peer: &str) -> Option<PeerSockets> {
    let mut usage = Usage::default();
    SocketWatch::default().add_to(&mut usage, std::process::id(), table, &[peer.to_owned()]);
    usage.sockets.into_iter().find(|it| it.peer == peer)
}

fn with_counters() -> Table {
    let process = Process::open(std::process::id()).unwrap();
    let table = Table::read_with(&Diag::beside(&process), process.pid, true);
    assert_eq!(table.limited_by, None);
    table
}

fn waits(sockets: &PeerSockets) -> Vec<(WaitKind, u64)> {
    sockets.waits.iter().map(|it| (it.kind, it.bytes)).collect()
}

#[test]
fn an_unread_reply_is_seen_in_both_ways_and_accepted_connections_are_left_out() {
    for host in ["127.0.0.1", "::1"] {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut accepted, from) = listener.accept().unwrap();
        accepted.write_all(b"+PONG\r\n").unwrap();
        client.peek(&mut [0]).unwrap();

        let refused = Table::read_with(&Err("refused".to_owned()), std::process::id(), false);
        for table in [with_counters(), refused] {
            let seen = read(&table, &listener.local_addr().unwrap().to_string()).unwrap();

            assert_eq!(waits(&seen), [(WaitKind::Unread, 7)]);

            assert_eq!((&*seen.host, &seen.ports[..]), (host, &[from.port()][..]));
            assert_eq!(seen.traffic.is_none(), table.limited_by.is_some());
            assert_eq!(read(&table, &from.to_string()), None);
        }
    }
}

#[test]
fn a_close_that_went_unnoticed_is_no_unread_reply() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    drop(listener.accept().unwrap());
    client.peek(&mut [0]).unwrap();
    let seen = read(&with_counters(), &listener.local_addr().unwrap().to_string()).unwrap();
    assert_eq!(waits(&seen), [(WaitKind::Closed, 0)]);
}

#[test]
fn a_unix_socket_goes_by_the_path_of_its_server() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("redis.sock");
    let listener = UnixListener::bind(&path).unwrap();
    let _client = UnixStream::connect(&path).unwrap();
    let (mut accepted, _) = listener.accept().unwrap();
    accepted.write_all(b"+OK\r\n").unwrap();
    let seen = read(&with_counters(), path.to_str().unwrap()).unwrap();
    assert_eq!((seen.count, waits(&seen)), (1, vec![(WaitKind::Unread, 5)]));
}
