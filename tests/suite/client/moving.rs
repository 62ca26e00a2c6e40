//! The client under load while slots move and nodes die.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use rediag::client::{Client, Command, ErrorKind, slot_of};
use rustix::process::Signal;
use tokio::task::JoinHandle;

use super::*;
use crate::support::servers::{Fleet, Server, wait_until};

/// Callers that read all the keys and add to a counter of their own, until they are stopped.
struct Load {
    stop: Arc<AtomicBool>,
    turns: Arc<AtomicU64>,
    callers: Vec<JoinHandle<()>>,
}

impl Load {
    fn start(client: &Client, keys: &[String], may_lose_a_node: bool) -> Self {
        let (stop, turns) = (Arc::<AtomicBool>::default(), Arc::<AtomicU64>::default());
        let caller = |number| {
            let (client, keys, stop, turns) =
                (client.clone(), keys.to_vec(), stop.clone(), turns.clone());
            tokio::spawn(async move {
                let increment = Command::new("INCR").key(format!("{{b}}:count:{number}"));
                let mut sent = 0;
                while !stop.load(Relaxed) {
                    assert_holds_own_names(&client, &keys).await;
                    sent += 1;
                    match client.run(&increment).await.map(|reply| reply.as_integer().unwrap()) {
                        // A failover can lose a write, but nothing may apply one twice.
                        Ok(count) => assert!(count == sent || may_lose_a_node && count < sent),
                        Err(error) => {
                            assert!(may_lose_a_node && error.may_have_been_applied(), "{error}")
                        }
                    }
                    turns.fetch_add(1, Relaxed);
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
            })
        };
        let callers = (0..4).map(caller).collect();
        Self { stop, turns, callers }
    }

    fn wait_for_progress(&self) {
        let goal = self.turns.load(Relaxed) + 8;
        let has_failed = || self.callers.iter().any(JoinHandle::is_finished);
        wait_until("calls succeed", || Ok(self.turns.load(Relaxed) >= goal || has_failed()))
            .unwrap();
    }

    async fn finish(self) {
        self.wait_for_progress();
        self.stop.store(true, Relaxed);
        for caller in self.callers {
            caller.await.unwrap();
        }
    }
}

/// One key at a time, with calls between, so that they meet the slot half moved.
fn migrate(slot: u16, from: &Server, to: &Server, load: &Load) {
    let id = |server: &Server| server.query::<String>("CLUSTER MYID").unwrap();
    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from))).unwrap();
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to))).unwrap();
    let next_key = || from.query::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 1"));
    while let Some(key) = next_key().unwrap().pop() {
        from.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 30000", to.port())).unwrap();
        load.wait_for_progress();
    }
    for server in [to, from] {
        server.run(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to))).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn answers_stay_right_through_a_resharding_and_lookups_stay_few() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let client = patient_client(&fleet.seed()).await;
    let mut keys = numbered_keys(40);
    keys.extend((0..6).map(|number| format!("{{b}}:{number}")));
    fill(&client, &keys).await;
    let (started, lookups) = (Instant::now(), topology_lookups(&fleet.servers));

    let load = Load::start(&client, &keys, false);
    let on_first = keys[..41].iter().map(slot_of).filter(|&slot| slot < 16_384 / 3);
    on_first.for_each(|slot| migrate(slot, &fleet.servers[0], &fleet.servers[1], &load));
    load.finish().await;

    let errors = |code| counter(&fleet.servers, &format!("errorstat_{code}:count="));
    assert!(errors("ASK") > 0 && errors("MOVED") > 0);
    // Before 7.0 the test's own CLUSTER commands are counted under the same name.
    let own = if counter(&fleet.servers, "cmdstat_cluster:calls=") > 0 { 200 } else { 0 };
    let allowed = own + 2 + started.elapsed().as_millis() as u64 / 200;
    assert!(topology_lookups(&fleet.servers) - lookups <= allowed);
    eventually("the client learns the new owners", async || {
        let before = errors("MOVED");
        assert_holds_own_names(&client, &keys).await;
        errors("MOVED") == before
    })
    .await;
}

fn wait_for_replication(primary: &Server, replica: &Server) {
    let size = |server: &Server| server.query::<u64>("DBSIZE");
    wait_until("the replica has the keys", || Ok(size(replica)? == size(primary)?)).unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn answers_stay_right_when_the_seed_is_killed_and_its_replica_takes_over() {
    let mut fleet = Fleet::cluster(3, 1, &["cluster-node-timeout 1500"]).unwrap();
    let client = patient_client(&fleet.seed()).await;
    let keys = numbered_keys(60);
    fill(&client, &keys).await;
    wait_for_replication(&fleet.servers[0], &fleet.servers[3]);

    let load = Load::start(&client, &keys, true);
    load.wait_for_progress();
    fleet.servers[0].kill().unwrap();
    load.finish().await;
    assert!(fleet.servers[3].query::<String>("INFO replication").unwrap().contains("role:master"));
}

#[tokio::test]
async fn a_frozen_primary_is_left_behind() {
    let fleet = Fleet::cluster(2, 1, &[]).unwrap();
    let client =
        Client::builder(&fleet.seed()).timeout(Duration::from_secs(1)).connect().await.unwrap();
    let keys = numbered_keys(20);
    fill(&client, &keys).await;
    wait_for_replication(&fleet.servers[0], &fleet.servers[2]);

    fleet.servers[0].signal(Signal::STOP).unwrap();
    fleet.servers[2].run("CLUSTER FAILOVER TAKEOVER").unwrap();
    assert_eq!(client.get_many(&keys).await.unwrap_err().kind(), ErrorKind::TimedOut);
    eventually("reads work again", async || client.get_many(&keys).await.is_ok()).await;
    assert_holds_own_names(&client, &keys).await;
}

#[tokio::test]
async fn a_write_after_a_restart_goes_to_the_new_process() {
    let mut server = Server::start(&[]).unwrap();
    let client = patient_client(&server.address()).await;
    client.set("a", "before").await.unwrap();
    let server = tokio::task::spawn_blocking(move || server.restart().map(|()| server)).await;
    client.set("a", "after").await.unwrap();
    assert_eq!(server.unwrap().unwrap().query::<String>("GET a").unwrap(), "after");
}
