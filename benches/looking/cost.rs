//! The servers' time, by their own commandstats: for rediag, and for redis_exporter beside it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::pty::Console;
use crate::servers::{OwnedChild, Server, wait_until};

/// Long enough for a crowded node to be asked for its clients.
const SECONDS: u32 = 180;
const CROWD: usize = 10_000;
const MOST_SHARE: f64 = 0.001;
/// `check` ends sooner than this, and its first questions weigh more.
const FIRST_JUDGED_SECOND: u32 = 10;

pub fn run() {
    let servers = [(); 3].map(|()| Server::start(&["maxclients 11000"]).unwrap());
    let [watched, scraped, crowded] = &servers;
    let _crowd: Vec<_> = (0..CROWD).map(|_| connect_and_ping(crowded)).collect();
    let (_exporter, metrics) = exporter(scraped);
    let mut meters = servers.each_ref().map(Meter::of);

    let started = Instant::now();
    let _consoles = [watched, crowded].map(|server| Console::open(&[server.address()]));
    let mut worst_in_crowd: f64 = 0.0;
    for second in 1..=SECONDS {
        scrape(metrics);
        std::thread::sleep(Duration::from_secs(second.into()).saturating_sub(started.elapsed()));
        if second % FIRST_JUDGED_SECOND == 0 {
            worst_in_crowd = worst_in_crowd.max(meters[2].seconds() / f64::from(second));
        }
    }
    let [ours, theirs, in_crowd] = meters.each_mut().map(|it| it.seconds() / f64::from(SECONDS));
    println!(
        "a sample takes {:.0} µs with its share of the rarer questions; a scrape takes {:.0} µs",
        ours * 1e6,
        theirs * 1e6,
    );
    println!(
        "share of the node's time: {:.3}%; with {CROWD} clients {:.3}%, and at most {:.3}% of the \
         watch up to any tenth second",
        ours * 100.0,
        in_crowd * 100.0,
        worst_in_crowd * 100.0,
    );
    assert!(ours.max(in_crowd) < MOST_SHARE, "looking must take under 0.1% of a node's time");
}

/// The time that a node's commands have taken since this was made, its own few readings included.
struct Meter {
    connection: redis::Connection,
    at_first: f64,
}

impl Meter {
    fn of(server: &Server) -> Self {
        let mut meter = Self { connection: server.connect().unwrap(), at_first: 0.0 };
        meter.at_first = meter.seconds();
        meter
    }

    fn seconds(&mut self) -> f64 {
        let question = redis::cmd("INFO").arg("commandstats").clone();
        let statistics: String = question.query(&mut self.connection).unwrap();
        let microseconds =
            |line: &str| line.split_once(",usec=")?.1.split(',').next()?.parse::<f64>().ok();
        statistics.lines().filter_map(microseconds).sum::<f64>() / 1e6 - self.at_first
    }
}

fn connect_and_ping(server: &Server) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.write_all(b"PING\r\n").unwrap();
    stream.read_exact(&mut [0; 7]).unwrap();
    stream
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
