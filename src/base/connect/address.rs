//! Node addresses, kept as text: `host:port`, `[v6]:port`, or the path of a Unix socket.

/// None for a Unix socket. Servers print IPv6 with and without brackets.
pub fn split(address: &str) -> Option<(&str, u16)> {
    if address.contains('/') {
        return None;
    }
    let (host, port) = address.rsplit_once(':')?;
    Some((host.trim_matches(['[', ']']), port.parse().ok()?))
}

pub fn join(host: &str, port: u16) -> String {
    let host = host.trim_matches(['[', ']']);
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

pub fn host(address: &str) -> &str {
    split(address).map_or(address, |(host, _)| host)
}
