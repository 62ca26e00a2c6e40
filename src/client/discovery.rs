//! Asks a node what it is part of, and who serves which slots.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::command::Command;
use super::error::{Error, ErrorKind};
use super::node::Node;
use super::reply::Reply;
use super::slot::SLOT_COUNT;
use crate::base::connect::address;

const ALL_SLOTS: RangeInclusive<u16> = 0..=SLOT_COUNT as u16 - 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Standalone,
    Cluster,
    Sentinel,
}

#[derive(Debug, PartialEq)]
pub struct SlotRange {
    pub slots: RangeInclusive<u16>,
    pub primary: String,
    pub replicas: Vec<String>,
}

/// A deployment that is not a cluster has one range with all the slots.
pub struct Layout {
    pub mode: Mode,
    pub ranges: Vec<SlotRange>,
}

/// Once the mode is known, this is one command, or two to a Sentinel whose service was not named.
pub async fn discover(
    node: &Node,
    mode: Option<Mode>,
    service: Option<&str>,
) -> Result<Layout, Error> {
    let mode = match mode {
        Some(Mode::Standalone) | None => match hello(node).await? {
            (Mode::Standalone, is_replica) => return standalone(node, is_replica).await,
            (mode, _) => mode,
        },
        Some(known) => known,
    };
    let ranges = if mode == Mode::Cluster {
        let slots = ask(node, &Command::new("CLUSTER").arg("SLOTS")).await?;
        slot_ranges(&slots, node.address())?
    } else {
        everything_on(watched_primary(node, service).await?)
    };
    Ok(Layout { mode, ranges })
}

async fn ask(node: &Node, command: &Command) -> Result<Reply, Error> {
    let mut replies =
        node.send(command.into()).wait().await.map_err(|error| match error.kind() {
            ErrorKind::TimedOut => {
                Error::new(error.kind(), "no reply came in time").at(node.address())
            }
            _ => error,
        })?;
    replies.next_reply().map_err(|error| match error.code() {
        "NOAUTH" => Error::new(ErrorKind::Denied, "it needs a password").at(node.address()),
        _ => error.at(node.address()),
    })
}

/// HELLO needs no permission, while INFO and ROLE are denied to most applications' users.
async fn hello(node: &Node) -> Result<(Mode, bool), Error> {
    let hello = match ask(node, &Command::unchecked("HELLO").arg("2")).await {
        Err(error) if error.to_string().contains("unknown command") => {
            let is_cluster = node.ask(&Command::new("CLUSTER").arg("SLOTS")).await.is_ok();
            return Ok((if is_cluster { Mode::Cluster } else { Mode::Standalone }, false));
        }
        other => other?,
    };
    let mode = match hello.field("mode") {
        Some("cluster") => Mode::Cluster,
        Some("sentinel") => Mode::Sentinel,
        _ => Mode::Standalone,
    };
    Ok((mode, hello.field("role") == Some("replica")))
}

async fn standalone(node: &Node, is_replica: bool) -> Result<Layout, Error> {
    let role = if is_replica { node.ask(&Command::new("ROLE")).await.ok() } else { None };
    let primary = role.and_then(|role| match role.as_array()? {
        [_, host, port, ..] => Some(address::join(host.as_str()?, small_number(port)?)),
        _ => None,
    });
    let ranges = everything_on(primary.unwrap_or_else(|| node.address().to_owned()));
    Ok(Layout { mode: Mode::Standalone, ranges })
}

fn everything_on(primary: String) -> Vec<SlotRange> {
    vec![SlotRange { slots: ALL_SLOTS, primary, replicas: Vec::new() }]
}

/// The list of services is no guide to the primary: on the Sentinel that leads a failover, it names
/// the old one until every replica has been told of the new.
async fn watched_primary(sentinel: &Node, wanted: Option<&str>) -> Result<String, Error> {
    let name = match wanted {
        Some(name) => name.to_owned(),
        None => listed_service(sentinel, None).await?.name,
    };
    let question = Command::new("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(&name);
    let answer = match ask(sentinel, &question).await {
        Ok(reply) => host_and_port(&reply),
        Err(error) if error.kind() == ErrorKind::Denied => None,
        Err(error) => return Err(error),
    };
    match answer {
        Some(primary) => Ok(primary),
        // Either the name is wrong, or this user may only list the services.
        None => Ok(listed_service(sentinel, Some(&name)).await?.primary),
    }
}

fn host_and_port(reply: &Reply) -> Option<String> {
    let [host, port] = reply.as_array()? else { return None };
    Some(address::join(host.as_str()?, port.as_str()?.parse().ok()?))
}

struct Service {
    name: String,
    primary: String,
}

async fn listed_service(sentinel: &Node, wanted: Option<&str>) -> Result<Service, Error> {
    let services = ask(sentinel, &Command::new("SENTINEL").arg("MASTERS")).await?;
    let services = services.as_array().unwrap_or_default();
    let is_wanted = |service: &&Reply| wanted.is_none() || service.field("name") == wanted;
    let Ok(service) = services.iter().filter(is_wanted).exactly_one() else {
        let names = services.iter().filter_map(|service| service.field("name")).join(", ");
        let advice =
            format_args!("the Sentinel watches these services: [{names}]; name one of them");
        return Err(Error::new(ErrorKind::Invalid, advice));
    };
    described_service(service)
        .ok_or_else(|| Error::protocol("the Sentinel gave no address for the primary"))
}

fn described_service(fields: &Reply) -> Option<Service> {
    let primary = address::join(fields.field("ip")?, fields.field("port")?.parse().ok()?);
    Some(Service { name: fields.field("name")?.to_owned(), primary })
}

fn slot_ranges(reply: &Reply, asked: &str) -> Result<Vec<SlotRange>, Error> {
    let range = |range: &Reply| {
        let [first, last, primary, replicas @ ..] = range.as_array()? else { return None };
        let slots =
            small_number(first)?..=small_number(last).filter(|last| ALL_SLOTS.contains(last))?;
        let replicas = replicas.iter().filter_map(|replica| endpoint(replica, asked)).collect();
        Some(SlotRange { slots, primary: endpoint(primary, asked)?, replicas })
    };
    let ranges: Vec<_> = reply.as_array().unwrap_or_default().iter().filter_map(range).collect();
    if ranges.is_empty() {
        return Err(
            Error::new(ErrorKind::Unavailable, "it knows no node that serves a slot").at(asked)
        );
    }
    Ok(ranges)
}

fn endpoint(node: &Reply, asked: &str) -> Option<String> {
    let [host, port, ..] = node.as_array()? else { return None };
    match host.as_str() {
        // A node that has never met another does not know its own address.
        Some("") => Some(asked.to_owned()),
        // It is set to announce a hostname, and has none.
        Some("?") => None,
        // Nil stands for the host that was asked.
        host => Some(address::join(host.unwrap_or(address::host(asked)), small_number(port)?)),
    }
}

fn small_number(reply: &Reply) -> Option<u16> {
    reply.as_integer()?.try_into().ok()
}
