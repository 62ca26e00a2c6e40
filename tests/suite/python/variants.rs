//! Other versions of redis-py, the libraries that are built on it, and other ways to a server.

use serde_json::Value;

use super::holders::{TWO_POOLS, agent_in, all, graph_of, roles};
use super::start;
use crate::support::inside::{sentinel_of, tls_server};
use crate::support::servers::{Fleet, Server, wait_until};

const SLOW_HOLDERS: &str = "holder-0 holder-1 holder-2 < waiter-0 waiter-1";

fn graph_at(address: &str, words: &str) -> Value {
    agent_in(&start(words, address, None)).next("waits")
}

#[test]
fn the_oldest_redis_py_with_hiredis_and_valkey_py_are_read_alike() {
    for variant in ["older", "valkey"] {
        assert_eq!(roles(&graph_of(&format!("threaded.py deadlock {variant}"))), TWO_POOLS);
        let lost = graph_of(&format!("threaded.py lost {variant}"));
        assert_eq!(all(&lost, "holds").iter().filter(|hold| hold["is_lost"] == true).count(), 4);
    }
    let expected = "holder-0 holder-1 holder-2 < holder-0 holder-1 holder-2 waiter-0 waiter-1";
    assert_eq!(roles(&graph_of("tasks.py deadlock older")), [expected]);
}

#[test]
fn the_pool_of_django_redis_is_read() {
    assert_eq!(roles(&graph_of("threaded.py slow-holders django")), [SLOW_HOLDERS]);
}

#[test]
fn connections_over_tls_have_their_holders() {
    let certificate = tempfile::NamedTempFile::new().unwrap();
    let server = tls_server(certificate.path());
    assert_eq!(roles(&graph_at(&server.address(), "threaded.py slow-holders tls")), [SLOW_HOLDERS]);
}

#[test]
fn a_sentinels_pool_is_named_by_its_primary() {
    let primary = Server::start(&[]).unwrap();
    let sentinel = sentinel_of(&primary);
    for words in ["threaded.py slow-holders sentinel", "threaded.py slow-holders sentinel older"] {
        let graph = graph_at(&sentinel.address(), words);
        assert!(roles(&graph).contains(&"holder-0 holder-1 holder-2 < ".to_owned()), "{graph}");
        let full = all(&graph, "resources").iter().find(|it| it["pool"]["in_use"] == 3).unwrap();
        assert_eq!(full["node"], primary.address());
    }
}

#[test]
fn the_nodes_of_an_asyncio_cluster_have_their_holders() {
    for words in ["tasks.py cluster", "tasks.py cluster older"] {
        let cluster = Fleet::cluster(3, 0, &[]).unwrap();
        let app = start(words, &cluster.seed(), None);
        let has_both = |node: &Server| {
            node.query::<String>("INFO clients").unwrap().contains("\nblocked_clients:2")
        };
        wait_until("both tasks block", || Ok(cluster.servers.iter().any(has_both))).unwrap();
        let graph = agent_in(&app).next("waits");
        assert!(roles(&graph).contains(&"consumer-0 consumer-1 < ".to_owned()), "{graph}");
    }
}
