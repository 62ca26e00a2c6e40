//! The target that is a live server: the real binary watches a cluster through relays that change
//! the replies.

use std::fs;
use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use rediag::internals::parsers;
use redis::Value;

use crate::servers::Fleet;
use crate::{Attempt, mutate, program};

pub fn target() -> Attempt {
    let settings = ["slowlog-log-slower-than 0", "latency-monitor-threshold 1"];
    let cluster = Fleet::cluster(3, 3, &settings).unwrap();
    for key in ["page:1", "bull:mail:wait", "celery", "queue:mail", "rq:queue:mail", "events"] {
        for primary in cluster.primaries() {
            let _ = primary.run(&format!("RPUSH {key} job"));
            let _ = primary.run(&format!("SET {key}:value {{\"error\":1}}"));
            let _ = primary.run(&format!("XGROUP CREATE {key}:stream mailers 0 MKSTREAM"));
        }
    }
    let relays: Vec<String> = cluster.servers.iter().map(|it| relay(it.address())).collect();
    Box::new(move |file| {
        let mut command = program::command(&["record", &relays[0], "--for", "6s", "-i", "0.1"]);
        command.args(["--allow", "scan,values,monitor", "-o"]).arg(file);
        let _ = fs::remove_file(file);
        for (server, relay) in cluster.servers.iter().zip(&relays) {
            command.args(["--map", &format!("{}={relay}", server.address())]);
        }
        let run = command.output().unwrap();
        let errors = String::from_utf8_lossy(&run.stderr);
        assert!(matches!(run.status.code(), Some(0..=3)), "{}: {errors}", run.status);
        assert!(!errors.contains("panicked"), "{errors}");
        run.status.success() && parsers::report(file, fastrand::bool())
    })
}

/// Returns its address.
fn relay(server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&server).unwrap();
            let [from, to] = [&client, &server].map(|it| it.try_clone().unwrap());
            thread::spawn(move || {
                let _ = io::copy(&mut &from, &mut &to);
                to.shutdown(Shutdown::Both)
            });
            thread::spawn(move || pass_replies(&server, &client));
        }
    });
    address
}

fn pass_replies(server: &TcpStream, mut client: &TcpStream) -> anyhow::Result<()> {
    client.set_nodelay(true)?;
    let mut parser = redis::Parser::new();
    loop {
        let mut wire = Vec::new();
        encode(parser.parse_value(server)?, fastrand::u8(..4) == 0, &mut wire);
        // This breaks the framing, and with it the connection.
        if fastrand::u16(..300) == 0 {
            mutate::bytes(&mut wire, b"*2\r\n$1\r\n");
        }
        client.write_all(&wire)?;
    }
}

fn encode(value: Value, is_changed: bool, wire: &mut Vec<u8>) {
    let mut line = |text: String| wire.extend(text.bytes().chain(*b"\r\n"));
    match value {
        _ if is_changed && fastrand::u8(..20) == 0 => {
            line(fastrand::choice(["$-1", "*0", ":0", "+", "-ERR"]).unwrap().to_owned());
        }
        Value::Int(_) if is_changed => {
            line(format!(":{}", fastrand::choice([0, -1, -2, i64::MAX, i64::MIN]).unwrap()));
        }
        Value::Int(number) => line(format!(":{number}")),
        Value::Okay => line("+OK".to_owned()),
        Value::SimpleString(text) if !is_changed => line(format!("+{text}")),
        Value::SimpleString(text) => {
            line(format!("+{}", String::from_utf8_lossy(&changed(text.into())).replace('\n', "")));
        }
        Value::ServerError(error) => {
            line(format!("-{} {}", error.code(), error.details().unwrap_or_default()));
        }
        Value::BulkString(bytes) => {
            let bytes = if is_changed { changed(bytes) } else { bytes };
            line(format!("${}", bytes.len()));
            wire.extend(bytes.into_iter().chain(*b"\r\n"));
        }
        Value::Array(items) => {
            line(format!("*{}", items.len()));
            for item in items {
                encode(item, is_changed && fastrand::bool(), wire);
            }
        }
        _ => line("$-1".to_owned()),
    }
}

fn changed(mut bytes: Vec<u8>) -> Vec<u8> {
    let original = bytes.clone();
    for _ in 0..=original.len() / 300 {
        mutate::bytes(&mut bytes, &original);
    }
    bytes
}
