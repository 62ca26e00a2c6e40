//! What the agent reads, against the names that the application gave its threads and tasks.

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{SECRET, line_of, start};
use crate::support::agent::Agent;
use crate::support::apps::App;
use crate::support::servers::{Fleet, Server};

pub fn agent_in(app: &App) -> Agent {
    let mut agent = Agent::on(app.child.id());
    agent.allow("memory");
    agent
}

pub fn graph_of(words: &str) -> Value {
    let server = Server::start(&[]).unwrap();
    let app = start(words, &server.address(), None);
    let graph = agent_in(&app).next("waits");
    assert_eq!(graph["incomplete"], Value::Null);
    assert!(!graph.to_string().contains(SECRET), "{graph}");
    graph
}

pub fn all<'a>(graph: &'a Value, list: &str) -> &'a [Value] {
    graph[list].as_array().unwrap()
}

fn name<'a>(graph: &'a Value, id: &Value) -> &'a str {
    all(graph, "units").iter().find(|unit| unit["id"] == *id).unwrap()["name"].as_str().unwrap()
}

/// For each resource, `its holders < its waiters`. A connection with no holder is `-`.
pub fn roles(graph: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for resource in all(graph, "resources").iter().filter(|it| it["moved"] != true) {
        let of_it = |list| all(graph, list).iter().filter(|it| it["resource"] == resource["id"]);
        let holder = |hold| match all(hold, "units") {
            [] => "-".to_owned(),
            units => units.iter().map(|id| name(graph, id)).join("|"),
        };
        let holders = of_it("holds").map(holder).sorted().join(" ");
        let waiters = of_it("waits").map(|wait| name(graph, &wait["unit"])).sorted().join(" ");
        lines.push(format!("{holders} < {waiters}"));
    }
    lines.sort();
    lines
}

pub const TWO_POOLS: [&str; 2] = [
    "carts-0 carts-1 < stock-0 stock-1 waiter-0 waiter-1 waiter-2",
    "stock-0 stock-1 < carts-0 carts-1",
];

#[test]
fn threads_and_greenlets_are_found_by_name_with_their_line() {
    for words in ["threaded.py deadlock", "threaded.py deadlock gevent"] {
        let graph = graph_of(words);
        assert_eq!(roles(&graph), TWO_POOLS, "{words}");
        let place = format!("/threaded.py:{})", line_of("threaded.py", "# waits here"));
        assert!(all(&graph, "stacks").iter().all(|stack| stack.to_string().contains(&place)));
    }
}

#[test]
fn tasks_are_found_on_both_loops() {
    for words in ["tasks.py deadlock", "tasks.py deadlock uvloop"] {
        let expected = "holder-0 holder-1 holder-2 < holder-0 holder-1 holder-2 waiter-0 waiter-1";
        assert_eq!(roles(&graph_of(words)), [expected], "{words}");
    }
}

#[test]
fn a_wait_inside_a_timeout_is_not_endless() {
    let graph = graph_of("tasks.py timed-deadlock");
    let timed = all(&graph, "waits").iter().filter(|wait| wait["has_alternatives"] == true);
    let timed = timed.map(|wait| name(&graph, &wait["unit"])).sorted().join(" ");
    assert_eq!(timed, "holder-0 holder-1 holder-2");
}

#[test]
fn a_connection_is_traced_through_containers_and_a_lost_one_is_unheld() {
    let held = "holder-0 holder-1 holder-2 < waiter-0 waiter-1";
    assert_eq!(roles(&graph_of("threaded.py slow-holders")), [held]);
    assert_eq!(roles(&graph_of("threaded.py lost")), ["- - - - < "]);
}

#[test]
fn a_lock_has_its_holder_but_not_its_name() {
    let roles = roles(&graph_of("threaded.py kept-lock"));
    assert!(roles.contains(&"holder-0 < waiter-0 waiter-1 waiter-2".to_owned()), "{roles:?}");
}

#[test]
fn a_stopped_process_is_read_and_stays_stopped() {
    let server = Server::start(&[]).unwrap();
    let app = start("threaded.py deadlock", &server.address(), None);
    kill_process(Pid::from_raw(app.child.id().cast_signed()).unwrap(), Signal::STOP).unwrap();
    let mut agent = agent_in(&app);
    assert_eq!(roles(&agent.next("waits")), TWO_POOLS);
    assert_eq!(agent.next("usage")["stopped"], true);
}

#[test]
fn a_cluster_has_a_pool_for_each_node() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let app = start("threaded.py cluster", &cluster.seed(), None);
    let sample = agent_in(&app).next("pools");
    for node in cluster.primaries() {
        let is_its = |pool: &&Value| pool["node"] == node.address() && pool["idle"] != 0;
        let pool = all(&sample, "pools").iter().find(is_its).unwrap();
        assert_eq!([&pool["max"], &pool["wait_limit_ms"]], [&json!(9), &json!(0)]);
    }
}

#[test]
fn a_saturated_pool_never_looks_leaking_or_frozen() {
    let server = Server::start(&[]).unwrap();
    let app = start("threaded.py saturated", &server.address(), None);
    let mut agent = agent_in(&app);
    for _ in 0..15 {
        let graph = agent.next("waits");
        assert!(all(&graph, "holds").iter().all(|hold| hold["units"] != json!([])), "{graph}");
        let waits = |id: &Value| all(&graph, "waits").iter().any(|wait| wait["unit"] == *id);
        let stuck = all(&graph, "holds").iter().filter(|hold| waits(&hold["units"][0]));
        assert!(stuck.count() < 4, "{graph}");
        agent.ask_for_snapshot();
    }
}
