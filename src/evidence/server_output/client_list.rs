//! CLIENT LIST, folded into groups as it is read, because it can run to megabytes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::OWN_CLIENT_NAME;
use crate::base::connect::address;
use crate::evidence::clients::{ClientGroup, ListedConnection, Pace, Queued};

/// Bounds what one sample adds to the recording.
const MOST_GROUPS: usize = 64;
/// The connections that are kept of each of the first few groups, and of each of the rest.
const LARGE_SAMPLE: usize = 32;
const SMALL_SAMPLE: usize = 4;
const GROUPS_WITH_LARGE_SAMPLE: usize = 8;
/// Stands for a detail in which the members of a group differ.
pub const VARIOUS: &str = "(various)";

/// A group with this share of the work keeps its name, however many others there are.
const HEAVY_SHARE: f64 = 0.05;

/// What each connection had done when a node's clients were last listed, by its id.
#[derive(Default)]
pub struct Counters(HashMap<u64, Totals>);

/// Commands, bytes in and bytes out.
type Totals = [u64; 3];

/// A list that has none before it.
pub fn parse(reply: &str) -> Vec<ClientGroup> {
    parse_next(reply, &mut Counters::default(), None)
}

/// `seconds` is the time since the list that left `counters`. Each connection is compared with
/// itself, since the sum of a group falls whenever one of them closes.
pub fn parse_next(reply: &str, counters: &mut Counters, seconds: Option<f64>) -> Vec<ClientGroup> {
    let former = std::mem::take(&mut counters.0);
    let clients = reply.lines().filter_map(read_line).map(|(mut client, totals)| {
        if let Some(totals) = totals {
            counters.0.insert(client.largest_id, totals);
            let pace = pace_of(&client, totals, former.get(&client.largest_id), seconds);
            client.sample[0].per_second = Some(pace.commands.round() as u64);
            client.pace = Some(pace);
        }
        client
    });
    let mut groups = merged(clients.filter(|client| client.name != OWN_CLIENT_NAME));
    // Detail is given up in order of how little it tells, and last where the buffers are.
    let blurs: [fn(&mut ClientGroup); 3] = [
        |group| group.name = VARIOUS.to_owned(),
        |group| (group.last_command, group.library) = (VARIOUS.to_owned(), VARIOUS.to_owned()),
        |group| (group.host, group.user) = (VARIOUS.to_owned(), VARIOUS.to_owned()),
    ];
    for blur in blurs {
        if groups.len() <= MOST_GROUPS {
            break;
        }
        let heavy = (HEAVY_SHARE * groups.iter().map(work).sum::<f64>()).max(f64::MIN_POSITIVE);
        groups[MOST_GROUPS / 2..].iter_mut().filter(|group| work(group) < heavy).for_each(blur);
        groups = merged(groups.into_iter());
    }
    for (rank, group) in groups.iter_mut().enumerate() {
        let size = if rank < GROUPS_WITH_LARGE_SAMPLE { LARGE_SAMPLE } else { SMALL_SAMPLE };
        let busiest = group.sample.iter().max_by_key(|it| it.per_second).copied();
        group.sample = evenly_spread(&group.sample, size);
        group.busiest = busiest.filter(|it| it.per_second > Some(0) && !group.sample.contains(it));
        group.pace = group.pace.map(rounded);
    }
    groups
}

fn pace_of(client: &ClientGroup, now: Totals, then: Option<&Totals>, since: Option<f64>) -> Pace {
    // Ages are whole seconds, rounded down.
    let seconds = since.unwrap_or(client.least_age_s as f64 + 0.5).max(0.001);
    let then = then.copied().unwrap_or_default();
    let [commands, bytes_in, bytes_out] =
        [0, 1, 2].map(|at| now[at].saturating_sub(then[at]) as f64 / seconds);
    Pace { commands, bytes_in, bytes_out, is_lifetime: since.is_none() }
}

/// Digits that mean nothing do not compress.
fn rounded(pace: Pace) -> Pace {
    Pace {
        commands: (pace.commands * 100.0).round() / 100.0,
        bytes_in: pace.bytes_in.round(),
        bytes_out: pace.bytes_out.round(),
        ..pace
    }
}

fn work(group: &ClientGroup) -> f64 {
    group.pace.map_or(group.active as f64, |pace| pace.commands)
}

fn evenly_spread(all: &[ListedConnection], size: usize) -> Vec<ListedConnection> {
    if all.len() <= size {
        return all.to_vec();
    }
    (0..size).map(|step| all[step * (all.len() - 1) / (size - 1)]).collect()
}

/// One client, as a group of one.
pub fn parse_line(line: &str) -> Option<ClientGroup> {
    read_line(line).map(|(client, _)| client)
}

fn read_line(line: &str) -> Option<(ClientGroup, Option<Totals>)> {
    let mut client = ClientGroup { count: 1, ..ClientGroup::default() };
    let (mut port, mut bytes_in) = (0, 0);
    for (key, value) in line.split_ascii_whitespace().filter_map(|pair| pair.split_once('=')) {
        let number = || value.parse().unwrap_or(0);
        match key {
            "id" => client.largest_id = number(),
            "addr" => {
                client.host = address::host(value).to_owned();
                port = address::split(value).map_or(0, |(_, port)| port);
            }
            "watch" => client.is_watching = number() > 0,
            "name" => client.name = value.to_owned(),
            "lib-name" => client.library = value.to_owned(),
            "lib-ver" if !value.is_empty() => client.library += &format!(" {value}"),
            "user" => client.user = value.to_owned(),
            "flags" => client.flags = value.to_owned(),
            "cmd" => client.last_command = value.to_owned(),
            "age" => client.least_age_s = number(),
            "idle" => (client.least_idle_s, client.most_idle_s) = (number(), number()),
            "omem" => (client.output_bytes, client.largest_output_bytes) = (number(), number()),
            "events" => client.largest_is_backed_up = value.contains('w'),
            "qbuf" => client.query_bytes = number(),
            "tot-cmds" => client.commands = Some(number()),
            "tot-net-in" => bytes_in = number(),
            "tot-net-out" => client.bytes_received = Some(number()),
            _ => {}
        }
    }
    let connection = ListedConnection {
        port,
        age_s: client.least_age_s,
        idle_s: client.least_idle_s,
        id: client.largest_id,
        per_second: None,
    };
    client.used_once = u64::from(connection.was_used_once());
    client.sample.push(connection);
    client.queued = (client.flags.contains('b') && client.query_bytes > 0).then_some(Queued {
        connections: 1,
        most_idle_s: client.most_idle_s,
        largest_id: client.largest_id,
        largest_bytes: client.query_bytes,
    });
    client.active = u64::from(client.least_idle_s <= 1);
    let totals = client.commands.map(|it| [it, bytes_in, client.bytes_received.unwrap_or(0)]);
    (!client.host.is_empty() && !client.flags.is_empty()).then_some((client, totals))
}

/// Largest output buffers first, then those with commands held up, then largest groups.
fn merged(clients: impl Iterator<Item = ClientGroup>) -> Vec<ClientGroup> {
    let mut groups = BTreeMap::new();
    for client in clients {
        let ClientGroup { host, name, library, user, flags, last_command, .. } = &client;
        let key = [host, name, library, user, flags, last_command].map(String::as_str).join("\n");
        groups
            .entry((key, client.is_watching))
            .and_modify(|group| absorb(group, &client))
            .or_insert(client);
    }
    let mut groups: Vec<ClientGroup> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse((group.output_bytes, group.queued.is_some(), group.count)));
    groups
}

pub fn absorb(group: &mut ClientGroup, other: &ClientGroup) {
    let sum = |left: Option<u64>, right: Option<u64>| Some(left?.saturating_add(right?));
    group.count += other.count;
    group.active += other.active;
    group.least_age_s = group.least_age_s.min(other.least_age_s);
    group.least_idle_s = group.least_idle_s.min(other.least_idle_s);
    group.most_idle_s = group.most_idle_s.max(other.most_idle_s);
    group.output_bytes = group.output_bytes.saturating_add(other.output_bytes);
    group.query_bytes = group.query_bytes.saturating_add(other.query_bytes);
    group.commands = sum(group.commands, other.commands);
    group.bytes_received = sum(group.bytes_received, other.bytes_received);
    group.pace = group.pace.zip(other.pace).map(|(own, more)| own + more);
    group.used_once += other.used_once;
    group.sample.extend(&other.sample);
    group.queued = group.queued.into_iter().chain(other.queued).reduce(together);
    if other.largest_output_bytes > group.largest_output_bytes {
        group.largest_output_bytes = other.largest_output_bytes;
        group.largest_id = other.largest_id;
        group.largest_is_backed_up = other.largest_is_backed_up;
    }
}

fn together(one: Queued, other: Queued) -> Queued {
    Queued {
        connections: one.connections + other.connections,
        most_idle_s: one.most_idle_s.max(other.most_idle_s),
        ..if other.largest_bytes > one.largest_bytes { other } else { one }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(id: usize, name: &str, output: usize) -> String {
        format!(
            "id={id} addr=10.0.0.1:{id} name={name} age=9 idle={id} flags=N omem={output} cmd=get\n"
        )
    }

    #[test]
    fn like_clients_form_a_group_and_our_own_is_left_out() {
        let groups = parse(&[client(1, "", 0), client(2, "", 70), client(3, "rediag", 0)].concat());
        let [group] = &groups[..] else { panic!("{groups:?}") };
        assert_eq!((group.count, group.most_idle_s, group.largest_id), (2, 2, 2));
    }

    #[test]
    fn many_distinct_clients_are_all_counted_and_the_swollen_one_keeps_its_name() {
        let crowd: String = (1..5000).map(|id| client(id, &format!("worker-{id}"), 0)).collect();
        let groups = parse(&(crowd + &client(5000, "reader", 1 << 20)));
        assert!(groups.len() <= MOST_GROUPS);
        assert_eq!(groups.iter().map(|group| group.count).sum::<u64>(), 5000);
        assert_eq!(groups[0].name, "reader");
    }

    #[test]
    fn a_connection_that_closes_takes_nothing_from_the_pace_of_the_others() {
        let line = |id, done| format!("id={id} addr=h:{id} flags=N age=50 tot-cmds={done}\n");
        let mut counters = Counters::default();
        parse_next(&(line(1, 9000) + &line(2, 100)), &mut counters, None);
        let groups = parse_next(&(line(2, 160) + &line(3, 20)), &mut counters, Some(2.0));
        assert_eq!(groups[0].pace.map(|it| (it.commands, it.is_lifetime)), Some((40.0, false)));
    }

    #[test]
    fn the_heaviest_caller_keeps_its_name_in_a_crowd() {
        let line = |id, done| format!("id={id} addr=h:{id} name=n{id} flags=N tot-cmds={done}\n");
        let crowd: String = (1..5000).map(|id| line(id, 1)).collect();
        let groups = parse(&(crowd + &line(9999, 8000)));
        assert!(groups.len() <= MOST_GROUPS && groups.iter().any(|it| it.name == "n9999"));
    }

    #[test]
    fn a_blocked_connection_with_commands_behind_it_is_not_lost_in_a_crowd() {
        let crowd: String = (1..5000).map(|id| client(id, &format!("worker-{id}"), 0)).collect();
        let blocked = "id=7000 addr=10.9.9.9:1 name=zed age=9 idle=0 flags=b qbuf=538 cmd=blpop";
        let groups = parse(&(crowd + blocked));
        assert!(groups[0].is_in_blocking_command());
        assert_eq!(groups[0].queued.map(|it| it.largest_id), Some(7000));
        assert!(groups.iter().all(|group| group.sample.len() <= LARGE_SAMPLE));
    }
}
