//! The least that any client could do: requests encoded beforehand, blocking sockets, and replies
//! only counted. Several callers' requests leave in one write, as if they were perfectly in step.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{VALUE, owner};

struct Exchange {
    socket: TcpStream,
    request: Vec<u8>,
    reply: Vec<u8>,
}

pub struct Floor {
    exchanges: Vec<Exchange>,
    callers: usize,
}

impl Floor {
    pub fn connect(addresses: &[String], keys: &[String], callers: usize) -> Result<Self> {
        let one_reply = format!("${}\r\n\r\n", VALUE.len()).len() + VALUE.len();
        let exchange = |(node, address): (usize, &String)| {
            let socket = TcpStream::connect(address)?;
            socket.set_nodelay(true)?;
            let own = keys.iter().filter(|key| owner(key) == node);
            let reply = vec![0; own.clone().count() * one_reply * callers];
            let request = own.flat_map(|key| redis::cmd("GET").arg(key).get_packed_command());
            Ok(Exchange { socket, request: request.collect::<Vec<u8>>().repeat(callers), reply })
        };
        let exchanges = addresses.iter().enumerate().map(exchange).collect::<Result<_>>()?;
        Ok(Self { exchanges, callers })
    }

    /// An empty request or reply makes no system call.
    pub fn turn(&mut self, length: Duration) -> Result<Vec<Duration>> {
        let (end, mut latencies) = (Instant::now() + length, Vec::new());
        while Instant::now() < end {
            let started = Instant::now();
            for exchange in &mut self.exchanges {
                exchange.socket.write_all(&exchange.request)?;
            }
            for exchange in &mut self.exchanges {
                exchange.socket.read_exact(&mut exchange.reply)?;
            }
            latencies.extend(std::iter::repeat_n(started.elapsed(), self.callers));
        }
        Ok(latencies)
    }
}
