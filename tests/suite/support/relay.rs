//! A network path to one server, which can be slow, lose its connections or cut a reply short.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::servers::Server;

pub struct Relay {
    address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Added to each reply.
    pub delay: Duration,
    /// The connections up to this number stay open and carry nothing.
    pub lost_up_to: usize,
    pub cuts_next_reply: bool,
    pub hangs_up: bool,
    pub accepted: usize,
    /// How many of them the client has yet to close.
    pub open: usize,
    is_closed: bool,
}

impl Relay {
    pub fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay =
            Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let (state, server) = (relay.state.clone(), server.address());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut now = state.lock().unwrap();
                now.accepted += 1;
                if now.is_closed {
                    return;
                }
                let Some(server) = TcpStream::connect(&server).ok().filter(|_| !now.hangs_up)
                else {
                    continue;
                };
                now.open += 1;
                for (from, to, is_reply) in [(&client, &server, false), (&server, &client, true)] {
                    let ends = [from, to].map(|end| end.try_clone().unwrap());
                    let (state, number) = (state.clone(), now.accepted);
                    std::thread::spawn(move || carry(ends, is_reply, number, &state));
                }
            }
        });
        relay
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn lose_connections(&self) {
        let mut state = self.state();
        state.lost_up_to = state.accepted;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state().is_closed = true;
        let _ = TcpStream::connect(&self.address);
    }
}

fn carry([mut from, mut to]: [TcpStream; 2], is_reply: bool, number: usize, state: &Mutex<State>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let mut now = state.lock().unwrap();
        let is_cut = is_reply && std::mem::take(&mut now.cuts_next_reply);
        let (is_lost, delay, ends) =
            (number <= now.lost_up_to, now.delay, is_cut || now.hangs_up || now.is_closed);
        drop(now);
        std::thread::sleep(delay * u32::from(is_reply));
        let passed = if is_lost { 0 } else { length / (1 + usize::from(ends)) };
        if to.write_all(&buffer[..passed]).is_err() || ends {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
    state.lock().unwrap().open -= usize::from(!is_reply);
}
