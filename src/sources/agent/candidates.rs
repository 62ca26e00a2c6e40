//! Which processes on this host talk to which servers.

use std::collections::{BTreeSet, HashMap};
use std::net::{SocketAddr, ToSocketAddrs};

use crate::evidence::process::PeerConnections;
use crate::runtime;
use crate::runtime::process::sockets::Table;
use crate::runtime::process::{Process, all_pids, command_name};

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub pid: u32,
    pub name: String,
    /// The runtime that it runs on, if rediag can look inside that.
    pub runtime: Option<&'static str>,
    pub connections: u64,
    pub own_addresses: Vec<SocketAddr>,
}

/// Those with the most connections come first. It blocks, and sees only what this user may.
pub fn connected_processes(nodes: &[String]) -> Vec<Candidate> {
    let addresses = nodes.iter().filter_map(|node| node.to_socket_addrs().ok()).flatten();
    let nodes: BTreeSet<String> = addresses.map(|address| address.to_string()).collect();
    let mut tables = HashMap::new();
    let mut found = Vec::new();
    for process in all_pids().filter_map(|pid| Process::open(pid).ok()) {
        let Some(descriptors) = process.descriptors() else { continue };
        let network = process.namespace("net");
        let table = tables.entry(network).or_insert_with(|| Table::read(process.pid));
        let peers = table.outgoing(&descriptors).into_iter().filter(|it| nodes.contains(&it.peer));
        let connections = peers.map(|peer| peer.count).sum();
        if connections > 0 && is_application(&process) {
            found.push(Candidate {
                pid: process.pid,
                name: runtime::program_name(&process),
                runtime: runtime::detect(&process).map(|runtime| runtime.name),
                connections,
                own_addresses: table.own_addresses(&descriptors),
            });
        }
    }
    found.sort_by_key(|candidate| std::cmp::Reverse(candidate.connections));
    found
}

/// The peers that may be tried as servers when no pool names one. Nothing is sent to any other,
/// since a stray connection can count against a host in a database's eyes.
pub fn likely_servers(peers: &[PeerConnections]) -> Vec<String> {
    let servers =
        all_pids().filter(|&pid| is_server(pid)).filter_map(|pid| Process::open(pid).ok());
    let descriptors: Vec<_> = servers.filter_map(|server| server.descriptors()).flatten().collect();
    let local_ports = Table::read(std::process::id()).listening_ports(&descriptors);
    let is_likely = |peer: &&String| {
        peer.parse().is_ok_and(|peer: SocketAddr| {
            let is_local = peer.ip().is_loopback() && local_ports.contains(&peer.port());
            is_local || matches!(peer.port(), 6379..=6389 | 26379)
        })
    };
    peers.iter().map(|peer| &peer.peer).filter(is_likely).cloned().collect()
}

/// Replicas and other consoles are connected to the servers too.
pub fn is_application(process: &Process) -> bool {
    !is_server(process.pid) && !is_console(process)
}

fn is_server(pid: u32) -> bool {
    let name = command_name(pid);
    ["redis-se", "valkey-se"].iter().any(|start| name.starts_with(start))
}

/// A lab is a rediag too, but it reports like any application.
fn is_console(process: &Process) -> bool {
    command_name(process.pid) == "rediag" && !process.has_file(&process.reporter_socket())
}
