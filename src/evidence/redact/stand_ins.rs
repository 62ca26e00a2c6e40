//! A stand-in for each name, which is the same wherever the name comes.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::connect::address;
use crate::evidence::hosts::{host_and_pid, source_on};
use crate::evidence::server_output::OWN_CLIENT_NAME;
use crate::evidence::server_output::client_list::VARIOUS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// Its host is replaced and its port is kept.
    #[strum(to_string = "socket")]
    Address,
    Host,
    /// Replaced part by part, so that keys still share their prefixes and hash tags.
    Key,
    User,
    Client,
    Thread,
    #[strum(to_string = "file")]
    Source,
    #[strum(to_string = "app")]
    Program,
    #[strum(to_string = "name")]
    Other,
}

const KEY_SEPARATORS: [char; 4] = [':', '{', '}', '*'];

#[derive(Default)]
pub struct StandIns {
    given: BTreeMap<(Kind, String), String>,
    counts: HashMap<Kind, usize>,
}

impl StandIns {
    pub fn of(&mut self, kind: Kind, name: &str) -> String {
        if name.is_empty() || name == VARIOUS || is_everyones(kind, name) {
            return name.to_owned();
        }
        match (kind, address::split(name)) {
            (Kind::Address | Kind::Host, _) if is_bare_host(name) => self.host(name),
            (Kind::Address | Kind::Host, Some((host, port))) => {
                format!("{}:{port}", self.host(host))
            }
            (Kind::Address | Kind::Host, None) => self.numbered(Kind::Address, name),
            (Kind::Source, _) if let Some((host, pid)) = host_and_pid(name) => {
                source_on(&self.of(Kind::Host, host), pid)
            }
            (Kind::Key, _) => self.key(name),
            _ => self.numbered(kind, name),
        }
    }

    /// Each name so far, with its stand-in.
    pub fn known(&self) -> Vec<(String, String)> {
        self.given.iter().map(|((_, name), stand_in)| (name.clone(), stand_in.clone())).collect()
    }

    fn host(&mut self, host: &str) -> String {
        let host = host.trim_matches(['[', ']']).to_lowercase();
        let stand_in = self.numbered(Kind::Host, &host);
        // People leave out the domain.
        if let Some((short, _)) = host.split_once('.').filter(|_| host.parse::<IpAddr>().is_err()) {
            self.given.entry((Kind::Other, short.to_owned())).or_insert_with(|| stand_in.clone());
        }
        stand_in
    }

    fn key(&mut self, key: &str) -> String {
        let mut stand_in = String::new();
        for piece in key.split_inclusive(KEY_SEPARATORS) {
            let part = piece.trim_end_matches(KEY_SEPARATORS);
            stand_in.extend((!part.is_empty()).then(|| self.numbered(Kind::Key, part)));
            stand_in += &piece[part.len()..];
        }
        self.given.entry((Kind::Key, key.to_owned())).or_insert(stand_in).clone()
    }

    fn numbered(&mut self, kind: Kind, name: &str) -> String {
        let next = || {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            format!("{kind}-{count}")
        };
        self.given.entry((kind, name.to_owned())).or_insert_with(next).clone()
    }
}

fn is_bare_host(name: &str) -> bool {
    // A pod is named as `pod/shop-0`, and a socket by a path.
    let is_path = name.starts_with(['/', '.']) || name.ends_with(".sock");
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || !name.contains(':') && !is_path
}

/// Names that rediag, a server or a library gave, which say nothing of their owner and which
/// playbooks go by.
fn is_everyones(kind: Kind, name: &str) -> bool {
    static OUR_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(pid|agent) [0-9]+( pid [0-9]+)?$").expect("a valid pattern")
    });
    static LIBRARY_THREAD: LazyLock<Regex> = LazyLock::new(|| {
        let names = "lettuce-(nio|epoll|kqueue|io_uring)EventLoop|lettuce-eventExecutorLoop|lettuce-timer|redisson-netty";
        // A goroutine has only a number, and there can be very many.
        Regex::new(&format!("^(({names})[-0-9]*|(unnumbered )?goroutine [-0-9a-f]+)$"))
            .expect("a valid pattern")
    });
    match kind {
        Kind::User => name == "default",
        Kind::Client => name == OWN_CLIENT_NAME,
        Kind::Thread => LIBRARY_THREAD.is_match(name),
        Kind::Source => OUR_SOURCE.is_match(name),
        _ => false,
    }
}
