//! Who sent the commands that MONITOR showed. It gives only addresses, and CLIENT LIST has the names.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::monitor;
use super::reader::{Outcome, Reader, words};
use crate::base::connect::{Dialer, address};
use crate::evidence::clients::{ClientGroup, HeardClient};
use crate::evidence::keyspace::{NodeContents, Traffic};
use crate::evidence::server_output::client_list::{self, VARIOUS};
use crate::evidence::server_output::{OWN_CLIENT_NAME, slow_log};
use crate::sources::gate::Gate;
use crate::sources::servers::link::text;

/// Bounds what one sample adds to the recording.
const MOST_SENDERS: usize = 64;
const MOST_PORTS: usize = 32;
/// A longer list would hold the node up for more than about 30 ms.
const MOST_CLIENTS_LISTED: f64 = 15_000.0;
/// A line of CLIENT LIST, with the copies that the server makes of its reply.
const BYTES_PER_CLIENT: f64 = 2000.0;

pub async fn sample(reader: &mut Reader, dialer: &Dialer, gate: &Gate) -> Outcome<NodeContents> {
    let heard = monitor::listen(&reader.target, dialer, gate).await;
    reader.advance(1);
    let Traffic { method, seconds, clients, .. } = heard?;
    let traffic = Traffic { method, seconds, clients, ..Traffic::default() };
    Ok(NodeContents { traffic: Some(traffic), ..NodeContents::default() })
}

/// One for each connection. What a script runs is counted for the connection that called it.
pub fn count(feed: &[u8]) -> Vec<HeardClient> {
    let mut senders: BTreeMap<&str, HeardClient> = BTreeMap::new();
    let mut last_sender = None;
    for (sender, quoted) in feed.split_inclusive(|&byte| byte == b'\n').filter_map(split_line) {
        let is_script = sender == "lua";
        last_sender = if is_script { last_sender } else { Some(sender) };
        let Some(sender) = last_sender else { continue };
        let first_words = quoted.splitn(3, "\" \"").take(2).map(str::to_owned).collect_vec();
        let heard = senders.entry(sender).or_insert_with(|| unnamed(sender));
        *heard.calls.entry(slow_log::command_and_key(&first_words).0).or_default() += 1;
        heard.bytes += if is_script { 0 } else { quoted.len() as u64 };
    }
    senders.into_values().collect()
}

/// Turns connections into callers. Where the list is too dear to ask for, a caller is a host.
pub async fn name(senders: &mut Vec<HeardClient>, reader: &mut Reader) {
    let info = &reader.target.info;
    let clients = info.number("connected_clients").unwrap_or(f64::INFINITY);
    let has_room = info.headroom().is_none_or(|room| room > clients * BYTES_PER_CLIENT);
    let mut list = String::new();
    if !senders.is_empty()
        && clients <= MOST_CLIENTS_LISTED
        && has_room
        && let Ok(reply) = reader.ask(0, words(["CLIENT", "LIST"])).await
    {
        list = text(&reply);
    }
    *senders = by_caller(std::mem::take(senders), &list);
}

/// The sender and the quoted words of `+1767.25 [0 10.0.0.7:5120] "GET" "a"`.
fn split_line(line: &[u8]) -> Option<(&str, &str)> {
    let line = std::str::from_utf8(line).ok()?.strip_suffix("\"\r\n")?;
    let (origin, quoted) = line.split_once(" [")?.1.split_once("] \"")?;
    Some((origin.split_once(' ')?.1, quoted))
}

fn unnamed(sender: &str) -> HeardClient {
    // As CLIENT LIST writes a Unix socket.
    let address = sender.strip_prefix("unix:").map_or(sender.to_owned(), |it| format!("{it}:0"));
    HeardClient { host: address::host(&address).to_owned(), address, ..HeardClient::default() }
}

fn by_caller(senders: Vec<HeardClient>, list: &str) -> Vec<HeardClient> {
    let listed = connections_by_address(list);
    let mut named = Vec::new();
    for mut sender in senders {
        let port = address::split(&sender.address).map(|(_, port)| port);
        sender.ports.extend(port.map(|port| (port, sender.calls.values().sum())));
        match listed.get(std::mem::take(&mut sender.address).as_str()) {
            Some(it) if it.name == OWN_CLIENT_NAME || it.is_servers_own_link() => continue,
            Some(it) => (sender.name, sender.library) = (it.name.clone(), it.library.clone()),
            None => {}
        }
        named.push(sender);
    }
    let mut callers = merged(named);
    for caller in callers.iter_mut().skip(MOST_SENDERS) {
        (caller.host, caller.name) = (VARIOUS.to_owned(), VARIOUS.to_owned());
        caller.library.clear();
    }
    callers = merged(callers);
    for caller in &mut callers {
        caller.ports.sort_by_key(|(_, calls)| Reverse(*calls));
        caller.ports.truncate(MOST_PORTS);
    }
    callers
}

/// All who come through a Unix socket have one address, so MONITOR cannot tell them apart.
fn connections_by_address(list: &str) -> HashMap<&str, ClientGroup> {
    let mut listed = HashMap::new();
    for line in list.lines() {
        let address = line.split(' ').find_map(|field| field.strip_prefix("addr="));
        let address = address.filter(|address| address::split(address).is_some());
        listed.extend(address.zip(client_list::parse_line(line)));
    }
    listed
}

/// Busiest first.
fn merged(senders: Vec<HeardClient>) -> Vec<HeardClient> {
    let mut callers: BTreeMap<[String; 3], HeardClient> = BTreeMap::new();
    for sender in senders {
        let key = [&sender.host, &sender.name, &sender.library].map(String::clone);
        let Some(caller) = callers.get_mut(&key) else {
            callers.insert(key, sender);
            continue;
        };
        caller.bytes += sender.bytes;
        caller.ports.extend(sender.ports);
        for (command, calls) in sender.calls {
            *caller.calls.entry(command).or_default() += calls;
        }
    }
    callers
        .into_values()
        .sorted_by_cached_key(|it| Reverse(it.calls.values().sum::<u64>()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_are_named_and_only_the_names_of_their_commands_are_kept() {
        let feed = [
            r#"[0 [::1]:1] "EVAL" "secret" "0""#,
            r#"[0 lua] "SET" "a" "secret""#,
            r#"[0 [::1]:2] "CLUSTER" "NODES""#,
            r#"[0 [::1]:3] "PING""#,
            r#"[0 [::1]:4] "INFO""#,
        ];
        let feed: String = feed.iter().map(|line| format!("+1767.25 {line}\r\n")).collect();
        let list = "addr=[::1]:1 name=web flags=N\naddr=[::1]:2 name=web flags=N\n\
                    addr=[::1]:4 name=rediag flags=N";
        let callers = by_caller(count(feed.as_bytes()), list);
        let shown = callers.iter().map(|it| format!("{} {}", it.name, it.calls.keys().join(" ")));
        assert_eq!(shown.collect_vec(), ["web cluster|nodes eval set", " ping"]);
    }
}
