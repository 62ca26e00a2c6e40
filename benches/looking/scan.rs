//! What a scan of a million keys costs the node, beside `redis-cli --memkeys`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::program;
use crate::servers::{OwnedChild, Server};

const KEYS: u32 = 1_000_000;
const PINGS_APART: Duration = Duration::from_millis(2);

pub fn run() {
    let server = Server::start(&[]).unwrap();
    let fill =
        "for n = ARGV[1], ARGV[1] + 9999 do redis.call('SET', 'user:' .. n, n .. ' bytes') end";
    for first in (0..KEYS).step_by(10_000) {
        redis::cmd("EVAL")
            .arg(fill)
            .arg(0)
            .arg(first)
            .exec(&mut server.connect().unwrap())
            .unwrap();
    }
    let idle = measure(&server, || std::thread::sleep(Duration::from_secs(10)));
    println!("with nothing but the pings: {}", idle.beside(None));

    let port = server.port().to_string();
    for pause in ["0", "0.01"] {
        let theirs = measure(&server, || {
            let mut search = Command::new("redis-cli");
            search.args(["-p", &port, "--memkeys", "-i", pause]).stdout(Stdio::null());
            assert!(search.status().unwrap().success());
        });
        println!("redis-cli --memkeys -i {pause}: {}", theirs.beside(Some(&idle)));
    }
    let before = keys_measured(&server);
    let folder = tempfile::tempdir().unwrap();
    let ours = measure(&server, || {
        let mut record = program::command(&["record", &server.address(), "--allow", "scan", "-o"]);
        record.arg(folder.path().join("scan.rediag")).stdout(Stdio::null()).stderr(Stdio::null());
        let _recording = OwnedChild::spawn(record).unwrap();
        while keys_measured(&server) < before + u64::from(KEYS) {
            std::thread::sleep(Duration::from_millis(250));
        }
    });
    println!("rediag: {}", ours.beside(Some(&idle)));
}

struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    p99: Duration,
}

impl Cost {
    /// Less the CPU time that the pings themselves take.
    fn beside(&self, idle: Option<&Self>) -> String {
        let Self { seconds, cpu_seconds, p99 } = self;
        let cpu = cpu_seconds - idle.map_or(0.0, |idle| idle.cpu_seconds / idle.seconds * seconds);
        let share = cpu / seconds * 100.0;
        format!("{seconds:.1} s, {cpu:.2} s of the node's CPU ({share:.0}%), p99 {p99:.2?}")
    }
}

fn measure(server: &Server, work: impl FnOnce() + Send) -> Cost {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    let (started, cpu_before, mut round_trips) = (Instant::now(), cpu_seconds(server), Vec::new());
    std::thread::scope(|scope| {
        let working = scope.spawn(work);
        while !working.is_finished() {
            let sent = Instant::now();
            stream.write_all(b"PING\r\n").unwrap();
            stream.read_exact(&mut [0; 7]).unwrap();
            round_trips.push(sent.elapsed());
            std::thread::sleep(PINGS_APART);
        }
    });
    round_trips.sort();
    Cost {
        seconds: started.elapsed().as_secs_f64(),
        cpu_seconds: cpu_seconds(server) - cpu_before,
        p99: round_trips[round_trips.len() * 99 / 100],
    }
}

fn cpu_seconds(server: &Server) -> f64 {
    let info: String = server.query("INFO cpu").unwrap();
    let fields = info.lines().filter_map(|line| line.split_once(':'));
    let own = fields.filter(|(name, _)| ["used_cpu_sys", "used_cpu_user"].contains(name));
    own.map(|(_, seconds)| seconds.parse::<f64>().unwrap()).sum()
}

fn keys_measured(server: &Server) -> u64 {
    let info: String = server.query("INFO commandstats").unwrap();
    let calls = info.split("cmdstat_memory|usage:calls=").nth(1).unwrap();
    calls.split(',').next().unwrap().parse().unwrap()
}
