//! /proc/PID/net/tcp, which anybody may read, and which has queues and states but no counters.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use super::{Peer, Socket, State};

const TIME_WAIT: &str = "06";

pub fn read(pid: u32) -> HashMap<u64, Socket> {
    let texts =
        ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/{pid}/net/{name}")));
    texts.iter().flatten().flat_map(|text| text.lines().filter_map(parse)).collect()
}

fn parse(line: &str) -> Option<(u64, Socket)> {
    // These belong to no process, and connection churn leaves tens of thousands of them.
    if line.split_ascii_whitespace().nth(3)? == TIME_WAIT {
        return None;
    }
    let fields: Vec<&str> = line.split_ascii_whitespace().collect();
    let [_, local, remote, state, queues, _, retries, _, probes, inode, ..] = fields[..] else {
        return None;
    };
    let (unacknowledged, unread) = queues.split_once(':')?;
    let socket = Socket {
        local: Some(address(local)?),
        peer: Peer::Tcp(address(remote)?),
        state: State::numbered(u8::from_str_radix(state, 16).ok()?),
        unread_bytes: u64::from_str_radix(unread, 16).ok()?,
        unacknowledged_bytes: u64::from_str_radix(unacknowledged, 16).ok()?,
        retries: u64::from_str_radix(retries, 16).ok()?,
        unanswered_probes: probes.parse().ok()?,
        counters: None,
        id: None,
    };
    Some((inode.parse().ok()?, socket))
}

/// The kernel prints each 32-bit word of the address in the machine's own byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |at| u32::from_str_radix(host.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}
