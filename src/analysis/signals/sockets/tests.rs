use super::*;
use crate::base::clock::Timestamp;
use crate::evidence::process::Message;
use crate::evidence::server::NodeSample;
use crate::evidence::server_output::client_list::{Counters, parse_next};
use crate::evidence::sockets::{PeerSockets, SocketWait, Traffic, WaitKind};
use crate::evidence::{Evidence, Record};

const NODE: &str = "10.0.0.1:7000";
const IDLE: &str = "id=1 addr=10.0.0.2:5001 flags=N age=99 idle=0 cmd=get\n";
const POPPING: &str = "id=2 addr=10.0.0.2:5002 flags=b age=99 idle=30 cmd=brpop\n";

/// The process is read for three seconds, with a long wait on its second connection. The node lists
/// its clients each second, for longer.
fn lost_connections(lists: [&str; 6]) -> usize {
    let mut history = History::default();
    for (second, list) in (0..).zip(lists) {
        let node = NodeSample {
            address: NODE.to_owned(),
            info: Some(format!("blocked_clients:{}", list.matches("flags=b").count())),
            clients: Some(parse_next(list, &mut Counters::default(), None)),
            ..NodeSample::default()
        };
        let at = Timestamp(1000 * second);
        history.ingest(Record { at, evidence: Evidence::Node(Box::new(node)) });
        if second < 3 {
            let message = Message::Usage(waiting_for(30_000 + 1000 * second as u64));
            history.ingest(Record {
                at,
                evidence: Evidence::Process { source: "app".into(), message },
            });
        }
    }
    of(&history)[0].links[0].lost.connections
}

fn waiting_for(ms: u64) -> Usage {
    let sockets = PeerSockets {
        peer: NODE.to_owned(),
        count: 2,
        host: "10.0.0.2".to_owned(),
        ports: vec![5001, 5002],
        traffic: Some(Traffic::default()),
        waits: vec![SocketWait {
            kind: WaitKind::Unanswered,
            port: 5002,
            ms,
            ..SocketWait::default()
        }],
    };
    Usage { sockets: vec![sockets], waiting_callers: Some(0), ..Usage::default() }
}

#[test]
fn a_wait_on_a_connection_that_the_node_never_listed_is_lost() {
    assert_eq!(lost_connections([IDLE; 6]), 1);
}

#[test]
fn a_connection_that_was_closed_after_the_process_was_read_is_not_lost() {
    let both = &format!("{IDLE}{POPPING}");
    assert_eq!(lost_connections([both, both, both, both, IDLE, IDLE]), 0);
}
