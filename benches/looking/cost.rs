//! The servers' time, by their own commandstats: for rediag, and for redis_exporter beside it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::pty::Console;
use crate::servers::{OwnedChild, Server, wait_until};

const SECONDS: u32 = 50;
const CROWD: usize = 10_000;

pub fn run() {
    let servers = [(); 3].map(|()| Server::start(&["maxclients 11000"]).unwrap());
    let [watched, scraped, crowded] = &servers;
    let _crowd: Vec<_> = (0..CROWD).map(|_| connect_and_ping(crowded)).collect();
    let (_exporter, metrics) = exporter(scraped);
    let before = servers.each_ref().map(|server| microseconds(server, "cmdstat_"));

    let started = Instant::now();
    let _consoles = [watched, crowded].map(|server| Console::open(&[server.address()]));
    for second in 1..=SECONDS {
        scrape(metrics);
        std::thread::sleep(Duration::from_secs(second.into()).saturating_sub(started.elapsed()));
    }
    let (seconds, for_info) = (f64::from(SECONDS), microseconds(watched, "cmdstat_info:"));
    let [ours, theirs, in_crowd] = [0, 1, 2]
        .map(|index| (microseconds(&servers[index], "cmdstat_") - before[index]) / seconds);
    println!(
        "a sample takes {:.0} µs, and {ours:.0} µs with its share of the rarer questions; a scrape \
         takes {theirs:.0} µs ({:.2} and {:.2} of it)",
        for_info / seconds,
        for_info / seconds / theirs,
        ours / theirs,
    );
    println!(
        "share of the node's time: {:.3}%, and {:.3}% with {CROWD} clients",
        ours / 1e4,
        in_crowd / 1e4
    );
}

fn connect_and_ping(server: &Server) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.write_all(b"PING\r\n").unwrap();
    stream.read_exact(&mut [0; 7]).unwrap();
    stream
}

fn microseconds(server: &Server, prefix: &str) -> f64 {
    let statistics: String = server.query("INFO commandstats").unwrap();
    let lines = statistics.lines().filter(|line| line.starts_with(prefix));
    lines
        .filter_map(|line| line.split_once(",usec=")?.1.split(',').next()?.parse::<f64>().ok())
        .sum()
}

fn exporter(server: &Server) -> (OwnedChild, SocketAddr) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("prometheus-redis-exporter");
    command.args(["-redis.addr", &server.address(), "-web.listen-address", &address.to_string()]);
    command.stderr(Stdio::null());
    let child = OwnedChild::spawn(command).expect("prometheus-redis-exporter should be installed");
    wait_until("the exporter listens", || Ok(TcpStream::connect(address).is_ok())).unwrap();
    (child, address)
}

fn scrape(address: SocketAddr) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(stream).unwrap().contains("redis_up 1"));
}
