//! The addresses by which this host reaches the watched servers.

use std::collections::BTreeSet;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::{Duration, Instant};

const LOOK_UP_AFTER: Duration = Duration::from_secs(30);
/// Most names are known by then, and the first search is better for them.
const WAIT_FOR_NAMES: Duration = Duration::from_millis(200);

/// None is ever forgotten: a process that still calls a former server is worth watching.
#[derive(Default)]
pub struct ServerAddresses {
    known: BTreeSet<String>,
    looked_up_at: Option<Instant>,
    /// Names are looked up on another thread, since a resolver may hang.
    answers: Option<Receiver<SocketAddr>>,
}

impl ServerAddresses {
    pub fn follow(&mut self, servers: &[String]) {
        for server in servers {
            if self.known.insert(server.clone()) {
                self.looked_up_at = None;
            }
        }
        if self.answers.is_none() && self.looked_up_at.is_none_or(|at| at.elapsed() > LOOK_UP_AFTER)
        {
            self.look_up(servers.to_vec());
        }
        while let Some(answers) = &self.answers {
            match answers.try_recv() {
                Ok(address) => self.add(address),
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => self.answers = None,
            }
        }
    }

    pub fn contains(&self, peer: &str) -> bool {
        self.known.contains(peer)
    }

    fn look_up(&mut self, servers: Vec<String>) {
        let (sender, answers) = channel();
        std::thread::spawn(move || {
            for address in servers.iter().flat_map(|server| server.to_socket_addrs()).flatten() {
                let _ = sender.send(address);
            }
        });
        let began = *self.looked_up_at.insert(Instant::now());
        while let Ok(address) = answers.recv_timeout(WAIT_FOR_NAMES.saturating_sub(began.elapsed()))
        {
            self.add(address);
        }
        self.answers = Some(answers);
    }

    fn add(&mut self, address: SocketAddr) {
        self.known.insert(address.to_string());
    }
}
