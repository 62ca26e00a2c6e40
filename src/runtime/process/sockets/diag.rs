//! Asking the kernel about sockets through sock_diag(7), as `ss` does. It only reads.
//!
//! The offsets are those of linux/inet_diag.h and of `tcp_info` in linux/tcp.h, which only grow.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::net::{RecvFlags, SendFlags, recv, send};

use super::{Counters, Peer, Socket, State};
use crate::runtime::process::Process;

const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;
const IPPROTO_TCP: u8 = 6;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLMSG_ERROR: u16 = 2;
const NLMSG_DONE: u16 = 3;
const NLM_F_REQUEST: u16 = 1;
const NLM_F_DUMP: u16 = 0x300;
const HEADER_BYTES: usize = 16;
const INET_DIAG_INFO: u16 = 2;
/// All but TIME-WAIT and SYN-RECV, which belong to no process.
const STATES: u32 = 0xfff & !(1 << 6) & !(1 << 3);
/// The most that the kernel puts in one datagram.
const DATAGRAM_BYTES: usize = 32 << 10;

pub struct Diag(OwnedFd);

/// What the kernel finds one socket by.
#[derive(Clone, Copy, Debug)]
pub struct SocketId {
    family: u8,
    bytes: [u8; 48],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    One,
}

impl Diag {
    /// In the process's network namespace. The error says why not, and what would allow it.
    #[cfg(target_os = "linux")]
    pub fn beside(process: &Process) -> Result<Self, String> {
        use std::os::fd::AsFd;

        use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

        if process.namespace("net") == std::fs::read_link("/proc/self/ns/net").ok() {
            return Self::open().map_err(explain);
        }
        // A socket stays in the namespace where it was made, so only this thread need go there.
        let enter_and_open = || {
            let namespace = std::fs::File::open(format!("/proc/{}/ns/net", process.pid))?;
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
            Self::open()
        };
        let opened = std::thread::scope(|scope| scope.spawn(enter_and_open).join());
        opened.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|_| {
            "it is in a network namespace that rediag may not enter; run rediag as root, or run \
             its agent inside the container"
                .to_owned()
        })
    }

    #[cfg(target_os = "linux")]
    fn open() -> io::Result<Self> {
        use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink, socket_with};
        let protocol = Some(netlink::SOCK_DIAG);
        Ok(Self(socket_with(
            AddressFamily::NETLINK,
            SocketType::DGRAM,
            SocketFlags::CLOEXEC,
            protocol,
        )?))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn beside(_: &Process) -> Result<Self, String> {
        Err(explain(io::ErrorKind::Unsupported.into()))
    }

    pub fn tcp_sockets(&self) -> io::Result<HashMap<u64, Socket>> {
        let mut sockets = HashMap::new();
        for family in [AF_INET, AF_INET6] {
            let request = tcp_request(SocketId { family, bytes: [0; 48] });
            self.ask(&request, Scope::All, |reply| sockets.extend(tcp_socket(reply)))?;
        }
        Ok(sockets)
    }

    /// It takes microseconds, where a list of all takes milliseconds. None once it is closed.
    pub fn tcp_socket(&self, id: SocketId) -> Option<Socket> {
        let mut found = None;
        self.ask(&tcp_request(id), Scope::One, |reply| found = tcp_socket(reply)).ok()?;
        found.map(|(_, socket)| socket)
    }

    pub fn ask(&self, request: &[u8], scope: Scope, mut take: impl FnMut(&[u8])) -> io::Result<()> {
        let flags = if scope == Scope::All { NLM_F_REQUEST | NLM_F_DUMP } else { NLM_F_REQUEST };
        let length = (HEADER_BYTES + request.len()) as u32;
        let kind = SOCK_DIAG_BY_FAMILY.to_ne_bytes();
        let header = [&length.to_ne_bytes()[..], &kind, &flags.to_ne_bytes(), &[0; 8]].concat();
        send(&self.0, &[&header, request].concat(), SendFlags::empty())?;
        let mut datagram = vec![0; DATAGRAM_BYTES];
        loop {
            // The kernel has each part ready before the call that asked for it returns.
            let (received, _) = recv(&self.0, &mut datagram[..], RecvFlags::DONTWAIT)?;
            let mut rest = &datagram[..received];
            while !rest.is_empty() {
                let (kind, body, after) = first_message(rest).ok_or(io::ErrorKind::InvalidData)?;
                if kind == NLMSG_DONE || kind == NLMSG_ERROR {
                    return outcome(body);
                }
                take(body);
                rest = after;
            }
            if scope == Scope::One {
                return Ok(());
            }
        }
    }
}

pub fn explain(error: io::Error) -> String {
    format!("the kernel does not give its sockets' counters here ({error})")
}

fn first_message(bytes: &[u8]) -> Option<(u16, &[u8], &[u8])> {
    let length = u32_at(bytes, 0)? as usize;
    let kind = u16::from_ne_bytes(array_at(bytes, 4)?);
    let after = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some((kind, bytes.get(HEADER_BYTES..length)?, after))
}

fn outcome(body: &[u8]) -> io::Result<()> {
    match array_at(body, 0).map_or(0, i32::from_ne_bytes) {
        0.. => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

fn tcp_request(id: SocketId) -> Vec<u8> {
    let with_info = 1 << (INET_DIAG_INFO - 1);
    [&[id.family, IPPROTO_TCP, with_info, 0][..], &STATES.to_ne_bytes(), &id.bytes].concat()
}

fn tcp_socket(reply: &[u8]) -> Option<(u64, Socket)> {
    let [family, state] = array_at(reply, 0)?;
    let id = SocketId { family, bytes: array_at(reply, 4)? };
    let info = attribute(reply.get(72..)?, INET_DIAG_INFO).unwrap_or_default();
    let [retries, unanswered_probes] = array_at(info, 2).unwrap_or_default();
    let socket = Socket {
        local: Some(id.address(0, 4)?),
        peer: Peer::Tcp(id.address(2, 20)?),
        state: State::numbered(state),
        unread_bytes: u32_at(reply, 56)?,
        unacknowledged_bytes: u32_at(reply, 60)?,
        retries: retries.into(),
        unanswered_probes: unanswered_probes.into(),
        counters: counters(info),
        id: Some(id),
    };
    Some((u32_at(reply, 68)?, socket))
}

/// None before Linux 4.6, whose `tcp_info` is too short.
fn counters(info: &[u8]) -> Option<Counters> {
    Some(Counters {
        since_sent_ms: u32_at(info, 44)?,
        since_received_ms: u32_at(info, 52)?,
        since_acknowledged_ms: u32_at(info, 56)?,
        round_trip_us: u32_at(info, 68)?,
        unacknowledged_us: array_at(info, 168).map_or(0, u64::from_ne_bytes),
        retransmitted: u32_at(info, 100)?,
        duplicates: u32_at(info, 216).unwrap_or(0),
        bytes_acknowledged: u64::from_ne_bytes(array_at(info, 120)?),
        bytes_received: u64::from_ne_bytes(array_at(info, 128)?),
        least_round_trip_us: u32_at(info, 148).filter(|&time| time != u64::from(u32::MAX)),
        packets_received: u32_at(info, 152)?,
        packets_sent: u32_at(info, 156)?,
        is_window_shut: is_window_shut(info)?,
    })
}

/// Only Linux 5.4 and later give the peer's window. Before, data that is held back with nothing in
/// flight is the sign of it.
fn is_window_shut(info: &[u8]) -> Option<bool> {
    let is_held_back = u32_at(info, 24)? == 0 && u32_at(info, 144)? > 0;
    let segment_bytes = u32_at(info, 16)?;
    Some(is_held_back && u32_at(info, 228).is_none_or(|window| window < segment_bytes))
}

impl SocketId {
    fn address(&self, port_at: usize, host_at: usize) -> Option<SocketAddr> {
        let host = match self.family {
            AF_INET => IpAddr::from(array_at::<4>(&self.bytes, host_at)?),
            _ => IpAddr::from(array_at::<16>(&self.bytes, host_at)?).to_canonical(),
        };
        Some(SocketAddr::new(host, u16::from_be_bytes(array_at(&self.bytes, port_at)?)))
    }
}

pub fn attribute(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(array_at(attributes, 0)?));
        let value = attributes.get(4..length)?;
        if u16::from_ne_bytes(array_at(attributes, 2)?) == wanted {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}

pub fn u32_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u32::from_ne_bytes(array_at(bytes, offset)?).into())
}

fn array_at<const LENGTH: usize>(bytes: &[u8], offset: usize) -> Option<[u8; LENGTH]> {
    bytes.get(offset..)?.first_chunk().copied()
}
