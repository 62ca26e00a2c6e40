//! On a healthy cluster: the right answers, and none of the three faults.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rediag::client::{Bytes, Client, Command, ErrorKind, Reply, slot_of};
use rustix::process::Signal;

use super::*;
use crate::support::servers::Fleet;

/// Few letters, so that keys repeat and hash tags of every shape turn up.
fn any_key() -> impl Strategy<Value = Vec<u8>> {
    let letter = prop::sample::select(b"ab{{}}\r\n\xff\0".to_vec());
    prop_oneof![9 => vec(letter, 0..5), 1 => vec(any::<u8>(), 0..300)]
}

#[test]
fn a_batch_read_agrees_with_single_gets_by_another_client() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(patient_client(&fleet.seed()));
    let nodes = fleet.servers.iter().map(|server| server.connect().unwrap());
    let nodes = std::cell::RefCell::new(nodes.collect::<Vec<_>>());
    let single_get = |key: &Vec<u8>| {
        let mut nodes = nodes.borrow_mut();
        let slot: u16 = redis::cmd("CLUSTER").arg("KEYSLOT").arg(key).query(&mut nodes[0]).unwrap();
        assert_eq!(slot_of(key), slot);
        let get = |node| redis::cmd("GET").arg(key).query::<Option<Vec<u8>>>(node).ok();
        nodes.iter_mut().map(|node| node as _).find_map(get).flatten().map(Bytes::from)
    };
    let value = prop_oneof![20 => vec(any::<u8>(), 0..120), 1 => Just(vec![7; 200_000])];
    let cases = (vec((any_key(), value), 0..30), vec(any_key(), 0..3), vec(any_key(), 0..80));
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&cases, |(strings, lists, mut keys)| {
        let sets = strings.iter().map(|(key, value)| Command::set(key, value));
        let pushes =
            lists.iter().map(|key| [Command::delete(key), Command::new("LPUSH").key(key).arg("x")]);
        let writes: Vec<_> = sets.chain(pushes.flatten()).collect();
        prop_assert!(runtime.block_on(client.pipeline(&writes)).iter().all(Result::is_ok));
        keys.extend(strings.into_iter().map(|(key, _)| key).chain(lists));
        let expected: Vec<_> = keys.iter().map(single_get).collect();
        prop_assert_eq!(runtime.block_on(client.get_many(&keys)).unwrap(), expected);
        Ok(())
    });
    outcome.unwrap();
}

#[tokio::test]
async fn none_of_the_three_faults_can_be_provoked() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let client = patient_client(&fleet.seed()).await;
    let keys = numbered_keys(300);
    let lookups = topology_lookups(&fleet.servers);
    for key in &keys {
        client.set_expiring(key, key, Duration::from_millis(600_500)).await.unwrap();
    }
    assert_eq!(topology_lookups(&fleet.servers), lookups);
    let ttl = client.run(&Command::new("PTTL").key(&keys[0])).await.unwrap();
    assert!((500_000..=600_500).contains(&ttl.as_integer().unwrap()));

    let reads = || counter(&fleet.servers, "total_reads_processed:");
    let before = reads();
    assert_holds_own_names(&client, &keys).await;
    // The rest are the connections of the two looks at the counter.
    assert!(reads() - before < 20, "300 keys should reach each node in one piece");

    let caller = async |seed| {
        let mut keys = keys.clone();
        fastrand::Rng::with_seed(seed).shuffle(&mut keys);
        let gets: Vec<_> = keys[..40].iter().map(Command::get).collect();
        for (key, reply) in keys.iter().zip(client.pipeline(&gets).await) {
            assert_eq!(reply.unwrap().as_str(), Some(key.as_str()));
        }
    };
    join_all((0..400).map(caller)).await;
}

#[tokio::test]
async fn a_pipeline_gives_each_command_its_own_result() {
    let fleet = Fleet::standalone(0, &[]).unwrap();
    let client = patient_client(&fleet.seed()).await;
    let outcomes = client
        .pipeline(&[
            Command::set("a", "text"),
            Command::new("INCR").key("a"),
            Command::new("subscribe").arg("news"),
            Command::new("XREAD").arg("BLOCK").arg("0").arg("STREAMS").key("s").arg("$"),
            Command::new("EVAL").arg("return {1, redis.error_reply('ERR inner')}").arg("0"),
            Command::get("a"),
        ])
        .await;
    let kinds: Vec<_> =
        outcomes.iter().map(|outcome| outcome.as_ref().err().map(|e| e.kind())).collect();
    let refused = Some(ErrorKind::Invalid);
    assert_eq!(kinds, [None, Some(ErrorKind::Server), refused, refused, None, None]);
    let nested = outcomes[4].as_ref().unwrap().as_array();
    assert!(matches!(nested, Some([Reply::Integer(1), Reply::Error(_)])));
    assert_eq!(outcomes[5], Ok(Reply::Bytes("text".into())));
    assert_eq!(client.get_many::<&str>(&[]).await, Ok(Vec::new()));
    assert_eq!((client.delete("a").await, client.delete("a").await), (Ok(true), Ok(false)));
}

#[tokio::test]
async fn batches_larger_than_the_socket_buffers_pass_both_ways() {
    let fleet = Fleet::standalone(0, &[]).unwrap();
    let client = patient_client(&fleet.seed()).await;
    let keys = numbered_keys(2500);
    let value = Bytes::from(vec![9; 4000]);
    let both: Vec<_> =
        keys.iter().flat_map(|key| [Command::set(key, &value), Command::get(key)]).collect();
    for outcomes in join_all([client.pipeline(&both), client.pipeline(&both)]).await {
        assert_eq!(
            outcomes.iter().filter(|got| **got == Ok(Reply::Bytes(value.clone()))).count(),
            2500
        );
    }
    assert!(client.get_many(&keys).await.unwrap() == vec![Some(value); 2500]);
}

#[tokio::test]
async fn a_late_reply_never_reaches_the_next_caller() {
    let fleet = Fleet::standalone(0, &[]).unwrap();
    let server = &fleet.servers[0];
    let patient = patient_client(&fleet.seed()).await;
    let hasty =
        Client::builder(&fleet.seed()).timeout(Duration::from_secs(1)).connect().await.unwrap();
    let keys = numbered_keys(20);
    fill(&patient, &keys).await;

    server.signal(Signal::STOP).unwrap();
    let cancelled = tokio::time::timeout(Duration::from_millis(50), patient.get_many(&keys[..10]));
    assert!(cancelled.await.is_err());
    assert!(patient.set("never", "sent").now_or_never().is_none());
    let count = Command::new("INCR").key("count");
    let (read, write) = tokio::join!(hasty.get_many(&keys[..10]), hasty.run(&count));
    assert_eq!(read.unwrap_err().kind(), ErrorKind::TimedOut);
    assert!(write.unwrap_err().may_have_been_applied());
    server.signal(Signal::CONT).unwrap();

    assert_holds_own_names(&patient, &keys[10..]).await;
    assert_holds_own_names(&hasty, &keys[10..]).await;
    assert_eq!(patient.get("never").await, Ok(None));
    assert!(server.query::<Option<u32>>("GET count").unwrap() <= Some(1));
}

#[tokio::test]
async fn dropping_the_client_closes_its_connections() {
    let fleet = Fleet::cluster(2, 0, &[]).unwrap();
    let client = patient_client(&fleet.seed()).await;
    tokio::spawn(async move { fill(&client, &numbered_keys(20)).await }).await.unwrap();
    let only_ours = async || counter(&fleet.servers, "connected_clients:") == 2;
    eventually("the connections close", only_ours).await;
}
