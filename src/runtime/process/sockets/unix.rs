//! Connections to Unix sockets, of which the kernel gives only the queues (linux/unix_diag.h).

use std::collections::HashMap;
use std::io;

use super::diag::{Diag, Scope, attribute, u32_at};
use super::{Peer, Socket, State};

const AF_UNIX: u8 = 1;
const ESTABLISHED: u32 = 1 << 1;
const SHOW_NAME_PEER_AND_QUEUES: u32 = 0x1 | 0x4 | 0x10;
const NAME: u16 = 0;
const PEER: u16 = 2;
const QUEUES: u16 = 4;

struct End {
    /// An accepted socket has the path of its listener, and a client's has none.
    path: Option<String>,
    peer: u64,
    unread_bytes: u64,
}

pub fn clients(diag: &Diag) -> io::Result<HashMap<u64, Socket>> {
    let (states, show) = (ESTABLISHED.to_ne_bytes(), SHOW_NAME_PEER_AND_QUEUES.to_ne_bytes());
    let request = [&[AF_UNIX, 0, 0, 0][..], &states, &[0; 4], &show, &[0; 8]].concat();
    let mut ends = HashMap::new();
    diag.ask(&request, Scope::All, |reply| ends.extend(end(reply)))?;
    Ok(ends.iter().filter_map(|(&inode, end)| Some((inode, client(end, &ends)?))).collect())
}

fn end(reply: &[u8]) -> Option<(u64, End)> {
    let attributes = reply.get(16..)?;
    let name = attribute(attributes, NAME).and_then(|name| name.split(|&byte| byte == 0).next());
    let end = End {
        path: name.filter(|it| !it.is_empty()).map(|it| String::from_utf8_lossy(it).into_owned()),
        peer: u32_at(attribute(attributes, PEER)?, 0)?,
        unread_bytes: u32_at(attribute(attributes, QUEUES)?, 0)?,
    };
    Some((u32_at(reply, 4)?, end))
}

fn client(end: &End, ends: &HashMap<u64, End>) -> Option<Socket> {
    Some(Socket {
        local: None,
        peer: Peer::Unix(ends.get(&end.peer)?.path.clone()?),
        state: State::Open,
        unread_bytes: end.unread_bytes,
        unacknowledged_bytes: 0,
        retries: 0,
        unanswered_probes: 0,
        counters: None,
        id: None,
    })
}
