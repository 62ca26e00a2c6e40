//! Runs commands on their nodes, and again where that is both needed and safe.
//!
//! A pipeline holds nothing while it waits: it queues one batch per node and then collects the
//! replies. With nothing held, there is nothing to deadlock on.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::command::{Batch, Command};
use super::error::{Error, ErrorKind};
use super::node::Node;
use super::refusal::came_before_running;
use super::reply::Reply;
use super::router::Router;
use super::slot::slot_of;
use crate::base::connect::address;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// A MOVED and then an ASK are followed at once. More means that nodes disagree.
const PROMPT_REDIRECTS: u32 = 2;

type Outcome = Result<Reply, Error>;

/// Where a command goes next.
enum Route {
    Owner,
    Moved(Node),
    Ask(Node),
}

/// The commands of one round that go to one node.
struct Share {
    node: Node,
    batch: Batch,
    /// Each command's index, and whether ASKING went before it.
    members: Vec<(usize, bool)>,
}

pub async fn run(router: &Router, commands: &[Command], deadline: Instant) -> Vec<Outcome> {
    let checked = commands.iter().map(|command| command.check().map(|()| Reply::Nil));
    let mut outcomes: Vec<Outcome> = checked.collect();
    let valid = (0..commands.len()).filter(|&index| outcomes[index].is_ok());
    let mut open: Vec<(usize, Route)> = valid.map(|index| (index, Route::Owner)).collect();
    let mut pause = FIRST_PAUSE;
    for round in 0.. {
        open = run_round(router, commands, open, &mut outcomes, deadline).await;
        if open.is_empty() {
            break;
        }
        open = keep_order_per_key(commands, open, &outcomes);
        let only_redirects = open.iter().all(|(_, route)| !matches!(route, Route::Owner));
        let wait = if only_redirects && round < PROMPT_REDIRECTS { Duration::ZERO } else { pause };
        // An attempt with no time left would turn "not applied" into "perhaps applied".
        if open.is_empty() || Instant::now() + 2 * wait >= deadline {
            break;
        }
        if !wait.is_zero() {
            sleep(wait).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
    outcomes
}

/// Records an outcome for each open command, and returns those that are worth another try.
async fn run_round(
    router: &Router,
    commands: &[Command],
    open: Vec<(usize, Route)>,
    outcomes: &mut [Outcome],
    deadline: Instant,
) -> Vec<(usize, Route)> {
    let send = |share: Share| (share.node.send(share.batch), share.node, share.members);
    let sent: Vec<_> = share_out(router, commands, open).into_iter().map(send).collect();
    let mut again = Vec::new();
    for (pending, node, members) in sent {
        let mut replies = pending.until(deadline).await;
        for (index, after_asking) in members {
            let replies = replies.as_mut().map_err(|error| error.clone());
            let outcome = replies.and_then(|replies| {
                let asking = if after_asking { replies.next_reply().map(drop) } else { Ok(()) };
                let reply = replies.next_reply();
                reply.map_err(|error| asking.err().unwrap_or(error))
            });
            outcomes[index] = outcome.map_err(|error| {
                let route = next_route(router, &commands[index], &error, &node);
                let is_refusal = route.is_some() && error.kind() == ErrorKind::Server;
                again.extend(route.map(|route| (index, route)));
                if is_refusal { error.as_kind(ErrorKind::Unavailable) } else { error }
            });
        }
    }
    again.sort_unstable_by_key(|(index, _)| *index);
    again
}

fn share_out(router: &Router, commands: &[Command], open: Vec<(usize, Route)>) -> Vec<Share> {
    let routes = router.routes();
    let mut shares: Vec<Share> = Vec::new();
    let mut places_of_primaries = vec![None; routes.primaries.len()];
    for (index, route) in &open {
        let command = &commands[*index];
        let place = match route {
            Route::Moved(node) | Route::Ask(node) => place_of(node, &mut shares),
            Route::Owner => {
                let any = || fastrand::usize(..routes.primaries.len());
                let owner =
                    command.keys().next().map_or_else(any, |key| routes.owner(slot_of(key)));
                let place = || place_of(&routes.primaries[owner], &mut shares);
                *places_of_primaries[owner].get_or_insert_with(place)
            }
        };
        let (share, asks) = (&mut shares[place], matches!(route, Route::Ask(_)));
        if asks {
            share.batch.push(&Command::unchecked("ASKING"));
        }
        share.batch.push(command);
        share.members.push((*index, asks));
    }
    shares
}

fn place_of(node: &Node, shares: &mut Vec<Share>) -> usize {
    shares.iter().position(|share| share.node.address() == node.address()).unwrap_or_else(|| {
        shares.push(Share { node: node.clone(), batch: Batch::default(), members: Vec::new() });
        shares.len() - 1
    })
}

/// None when the error is final. Otherwise the command was not run, or may be run twice.
fn next_route(router: &Router, command: &Command, error: &Error, from: &Node) -> Option<Route> {
    if error.kind() == ErrorKind::Server
        && !came_before_running(error, command, router.routes().mode)
    {
        // Whoever worded it, a READONLY is still a reason to look at the routes.
        if error.code() == "READONLY" {
            router.doubt_routes();
        }
        return None;
    }
    let target = || Some(router.node_at(&redirect_target(error, from.address())?));
    let route = match (error.kind(), error.code()) {
        (ErrorKind::Server, "ASK") => return target().map(Route::Ask),
        (ErrorKind::Server, "TRYAGAIN") => return Some(Route::Owner),
        (ErrorKind::Server, "MOVED") => Some(target().map_or(Route::Owner, Route::Moved)),
        (ErrorKind::Server, _) => Some(Route::Owner),
        (ErrorKind::Unavailable, _) => Some(Route::Owner),
        (ErrorKind::ConnectionLost | ErrorKind::TimedOut, _) => {
            command.is_repeatable().then_some(Route::Owner)
        }
        _ => return None,
    };
    router.doubt_routes();
    route
}

/// `MOVED 3999 10.0.0.7:6381`. An empty host stands for the one that was asked.
fn redirect_target(error: &Error, asked: &str) -> Option<String> {
    let text = error.to_string();
    match address::split(text.split(' ').nth(2)?)? {
        ("?", _) => None,
        ("", port) => Some(address::join(address::host(asked), port)),
        (host, port) => Some(address::join(host, port)),
    }
}

/// A command keeps its error if another try would make it overtake, or be overtaken by, a later
/// command on the same key that has already run.
fn keep_order_per_key(
    commands: &[Command],
    mut open: Vec<(usize, Route)>,
    outcomes: &[Outcome],
) -> Vec<(usize, Route)> {
    let mut ran_later: HashSet<&[u8]> = HashSet::new();
    let mut kept = Vec::new();
    for (index, command) in commands.iter().enumerate().rev() {
        let retry = open.pop_if(|(open_index, _)| *open_index == index);
        let may_have_run = outcomes[index].as_ref().err().is_none_or(Error::may_have_been_applied);
        match retry {
            Some(retry) if !command.keys().any(|key| ran_later.contains(key)) => kept.push(retry),
            _ if may_have_run => ran_later.extend(command.keys()),
            _ => {}
        }
    }
    kept.reverse();
    kept
}
