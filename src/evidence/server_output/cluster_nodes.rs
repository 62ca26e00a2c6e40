//! CLUSTER NODES: `id address flags primary ping pong epoch link slot...`, one node to a line.

use crate::base::connect::address;
use crate::evidence::server::ClusterNode;

const ID_LENGTH: usize = 40;
const KEPT_OF_ID: usize = 8;
const LAST_SLOT: u16 = 16_383;

pub fn parse(reply: &str) -> Vec<ClusterNode> {
    let mut nodes: Vec<ClusterNode> = reply.lines().filter_map(parse_line).collect();
    // The server's order changes from call to call.
    nodes.sort_by(|left, right| left.id.cmp(&right.id));
    nodes
}

pub fn parse_line(line: &str) -> Option<ClusterNode> {
    let mut words = line.split_ascii_whitespace();
    let mut node = ClusterNode {
        id: short_id(words.next()?)?,
        address: client_address(words.next()?).unwrap_or_default(),
        flags: words.next()?.split(',').map(str::to_owned).collect(),
        primary_id: short_id(words.next()?),
        ..ClusterNode::default()
    };
    let ping_sent_ms = words.next()?.parse().ok().filter(|&ms| ms > 0);
    node.connected = words.nth(2)? == "connected";
    // A healthy node's times change with each ping, and an unchanged view is recorded only once.
    if !node.connected || node.has_flag("fail") || node.has_flag("fail?") {
        node.unanswered_since_ms = ping_sent_ms;
    }
    for word in words {
        let slot = |text: &str| text.parse().ok().filter(|&slot| slot <= LAST_SLOT);
        if let Some(moving) = word.strip_prefix('[') {
            node.open_slots.extend(moving.split('-').next().and_then(slot));
        } else {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            node.slots.extend(slot(first).zip(slot(last)));
        }
    }
    Some(node)
}

fn short_id(word: &str) -> Option<String> {
    let is_id = word.len() == ID_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| word[..KEPT_OF_ID].to_owned())
}

/// From `ip:port@bus,hostname`. A node that has met no other does not know its own IP.
fn client_address(word: &str) -> Option<String> {
    let (host, port) = address::split(word.split(['@', ',']).next()?)?;
    (!host.is_empty() && port != 0).then(|| address::join(host, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(address: &str, slots: &str) -> ClusterNode {
        let id = "a".repeat(ID_LENGTH);
        parse_line(&format!("{id} {address} myself,master - 0 0 1 connected {slots}")).unwrap()
    }

    #[test]
    fn every_address_form_is_understood() {
        for (written, meant) in [
            ("10.0.0.1:7000", "10.0.0.1:7000"),
            ("10.0.0.1:7000@17000,cache-1", "10.0.0.1:7000"),
            ("10.0.0.1:7000@17000,", "10.0.0.1:7000"),
            ("fd00::1:7000@17000", "[fd00::1]:7000"),
            ("[fd00::1]:7000@17000", "[fd00::1]:7000"),
            (":0@0", ""),
            (":7000@17000", ""),
        ] {
            assert_eq!(line(written, "").address, meant);
        }
    }

    #[test]
    fn moving_slots_are_not_counted_as_owned() {
        let node = line("a:1", "0-9 12 [13->-b] [14-<-c]");
        assert_eq!((node.slot_count(), node.open_slots), (11, vec![13, 14]));
    }
}
