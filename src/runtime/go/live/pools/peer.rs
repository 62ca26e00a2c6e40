//! The address at the other end of a connection, whatever wraps its socket.

use std::net::{IpAddr, SocketAddr};

use crate::runtime::go::live::module::Slice;
use crate::runtime::go::live::value::Value;

/// The fields through which the libraries, `crypto/tls` and `net` lead to a socket's address.
const INWARD: [&str; 8] = ["raddr", "fd", "conn", "Conn", "netConn", "netConnAtomic", "v", "c"];
const MOST_WRAPPERS: usize = 16;

pub fn of(connection: &Value) -> Option<String> {
    let mut value = connection.target().ok()?;
    for _ in 0..MOST_WRAPPERS {
        match value.of.name.as_str() {
            "net.TCPAddr" => return tcp_address(&value),
            "net.UnixAddr" => return value.text("Name").ok(),
            _ => {}
        }
        let field = INWARD.iter().find(|field| value.of.has(field))?;
        value = value.get(field).ok()?.target().ok()?;
    }
    None
}

fn tcp_address(address: &Value) -> Option<String> {
    let ip = Slice::at(address.pages, address.get("IP").ok()?.address).ok()?;
    let bytes = address.pages.bytes(ip.start, ip.length.min(16)).ok()?;
    let ip = match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    let port = address.number("Port").ok()?.try_into().ok()?;
    Some(SocketAddr::new(ip, port).to_string())
}
