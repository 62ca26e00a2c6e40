//! The repair client, through its public API.

mod answers;
mod broken_replies;
mod connecting;
mod moving;
mod scripts;

use std::time::Duration;

use rediag::client::{Client, Command};

use crate::support::servers::{PATIENCE, Server};

async fn patient_client(target: &str) -> Client {
    Client::builder(target).timeout(PATIENCE).connect().await.unwrap()
}

fn numbered_keys(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("key:{number}")).collect()
}

/// Each key holds its own name, so a reply that reaches the wrong place shows.
async fn fill(client: &Client, keys: &[String]) {
    let writes: Vec<Command> = keys.iter().map(|key| Command::set(key, key)).collect();
    assert!(client.pipeline(&writes).await.iter().all(Result::is_ok));
}

async fn assert_holds_own_names(client: &Client, keys: &[String]) {
    let expected: Vec<_> = keys.iter().map(|key| Some(key.clone().into())).collect();
    assert_eq!(client.get_many(keys).await.unwrap(), expected);
}

/// The sum over servers of the number that follows `label` in INFO.
fn counter(servers: &[Server], label: &str) -> u64 {
    let read = |server: &Server| {
        let info: String = server.query("INFO all").unwrap();
        let (_, rest) = info.split_once(label)?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    servers.iter().filter_map(read).sum()
}

fn topology_lookups(servers: &[Server]) -> u64 {
    ["cluster", "cluster|slots", "cluster|nodes"]
        .map(|name| counter(servers, &format!("cmdstat_{name}:calls=")))
        .iter()
        .sum()
}

async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.expect(what);
}
