//! The least that any client could do: requests encoded beforehand, blocking sockets, and replies
//! only counted. Each caller is a thread with connections of its own.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::{TURN, VALUE, owner};

struct Exchange {
    socket: TcpStream,
    request: Vec<u8>,
    reply: Vec<u8>,
}

pub struct Floor {
    callers: Vec<Vec<Exchange>>,
}

impl Floor {
    pub fn connect(addresses: &[String], keys: &[String], callers: usize) -> Result<Self> {
        let one_reply = format!("${}\r\n\r\n", VALUE.len()).len() + VALUE.len();
        let exchange = |(node, address): (usize, &String)| {
            let socket = TcpStream::connect(address)?;
            socket.set_nodelay(true)?;
            let own = keys.iter().filter(|key| owner(key) == node);
            let reply = vec![0; own.clone().count() * one_reply];
            let request = own.flat_map(|key| redis::cmd("GET").arg(key).get_packed_command());
            Ok(Exchange { socket, request: request.collect(), reply })
        };
        let caller = |_| addresses.iter().enumerate().map(exchange).collect();
        Ok(Self { callers: (0..callers).map(caller).collect::<Result<_>>()? })
    }

    pub fn turn(&mut self) -> Result<Vec<Duration>> {
        let end = Instant::now() + TURN;
        std::thread::scope(|scope| {
            let callers = self.callers.iter_mut();
            let threads: Vec<_> =
                callers.map(|own| scope.spawn(move || read_until(own, end))).collect();
            let mut latencies = Vec::new();
            for thread in threads {
                latencies.extend(thread.join().map_err(|_| anyhow!("a caller panicked"))??);
            }
            Ok(latencies)
        })
    }
}

/// An empty request or reply makes no system call.
fn read_until(exchanges: &mut [Exchange], end: Instant) -> Result<Vec<Duration>> {
    let mut latencies = Vec::new();
    while Instant::now() < end {
        let started = Instant::now();
        for exchange in &mut *exchanges {
            exchange.socket.write_all(&exchange.request)?;
        }
        for exchange in &mut *exchanges {
            exchange.socket.read_exact(&mut exchange.reply)?;
        }
        latencies.push(started.elapsed());
    }
    Ok(latencies)
}
