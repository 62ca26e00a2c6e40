use serde_json::json;

use super::*;
use crate::base::clock::Timestamp;
use crate::evidence::server::NodeSample;
use crate::evidence::server_output::client_list::{Counters, parse_next};
use crate::evidence::{Evidence, Record};

/// Each caller has one connection, on which it sends one command so many times a second.
const CALLERS: [(&str, &str, u64); 3] =
    [("web", "get", 800), ("cron", "get", 100), ("mail", "set", 100)];

/// Four seconds of a node, which also serves `brief` SETs a second on connections that close.
fn watched(has_counters: bool, brief: u64) -> History {
    let (mut history, mut counters) = (History::default(), Counters::default());
    for second in 0..4 {
        let line = |(id, (name, command, rate)): (usize, &(&str, &str, u64))| {
            let done = format!("tot-cmds={} tot-net-in={}", rate * second, 30 * rate * second);
            let done = if has_counters { done.as_str() } else { "" };
            format!("id={id} addr=h:{id} name={name} flags=N age=9 idle=0 cmd={command} {done}\n")
        };
        let list: String = CALLERS.iter().enumerate().map(line).collect();
        let sample = NodeSample {
            address: "db:1".to_owned(),
            info: Some(format!(
                "total_connections_received:{}\ncmdstat_get:calls={}\ncmdstat_set:calls={}",
                brief * second,
                900 * second,
                (100 + brief) * second
            )),
            clients: Some(parse_next(&list, &mut counters, (second > 0).then_some(1.0))),
            ..NodeSample::default()
        };
        let evidence = Evidence::Node(Box::new(sample));
        history.ingest(Record { at: Timestamp(1000 * second as i64), evidence });
    }
    history
}

fn listen(history: &mut History) {
    let clients = CALLERS.map(
        |(name, command, rate)| json!({"host": "h", "name": name, "calls": {command: rate / 10}}),
    );
    let nodes = json!([{"address": "db:1", "traffic": {"method": "MONITOR", "clients": clients}}]);
    let record = json!({"at": 3500, "is": {"sampled": {"probe": "callers", "nodes": nodes}}});
    history.ingest(serde_json::from_value(record).unwrap());
}

fn rates(history: &History) -> Vec<(&str, f64, Basis)> {
    let callers = of(history, Grouping::Caller);
    callers.iter().map(|it| (it.identity.name, it.calls().round(), it.basis)).collect()
}

#[test]
fn counters_tell_apart_callers_that_send_the_same_command() {
    let history = watched(true, 0);
    assert_eq!(rates(&history)[0], ("web", 800.0, Basis::Counters));
    let web = &of(&history, Grouping::Caller)[0];
    assert_eq!((web.share, web.bytes_in, web.mix()[0].0), (Some(0.8), Some(24_000.0), "get"));
    assert!(heaviest_of("GET", &[], &history).unwrap().starts_with("Probably web on h: about 89%"));
}

#[test]
fn without_counters_nobody_is_blamed_until_monitor_has_run() {
    let mut history = watched(false, 0);
    assert!(rates(&history).iter().all(|(.., basis)| *basis == Basis::Estimate));
    assert!(heaviest_of("GET", &[], &history).unwrap().contains("not known without MONITOR"));
    assert!(heaviest_of("SET", &[], &history).unwrap().starts_with("Probably mail on h"));
    listen(&mut history);
    assert_eq!(rates(&history)[0], ("web", 800.0, Basis::Monitor));
    assert_eq!(
        heaviest_of("GET", &[], &history).unwrap(),
        "web on h: 89% of the GET calls, by MONITOR."
    );
}

#[test]
fn the_load_of_connections_that_have_closed_is_given_to_nobody_else() {
    let history = watched(true, 3000);
    assert_eq!(
        rates(&history)[..2],
        [("", 3000.0, Basis::Counters), ("web", 800.0, Basis::Counters)]
    );
}
