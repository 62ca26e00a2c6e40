//! Looking never evicts a key.

use std::net::TcpStream;

use super::*;
use crate::support::versions::is_before_7;

#[test]
fn a_full_node_is_not_asked_for_what_would_evict_keys() {
    let server = Server::start(&["maxmemory-policy allkeys-lru"]).unwrap();
    let mut keys = redis::pipe();
    (0..20_000).for_each(|number| _ = keys.set(number, number));
    keys.exec(&mut server.connect().unwrap()).unwrap();
    let _crowd: Vec<_> = (0..800).map(|_| TcpStream::connect(server.address()).unwrap()).collect();
    let mut operator = server.connect().unwrap();
    let mut ask = |command: &[&str]| redis::Cmd::new().arg(command).query::<String>(&mut operator);
    let number = |info: String, name: &str| -> u64 {
        info.lines().find_map(|line| line.strip_prefix(name)).unwrap().parse().unwrap()
    };
    // Until the server has trimmed the crowd's buffers, its memory would fall by itself.
    wait_until("the clients' buffers have shrunk", || {
        let list = ask(&["CLIENT", "LIST"])?;
        Ok(list.lines().count() > 800 && list.matches("rbs=16384").count() < 3)
    })
    .unwrap();
    ask(&["CONFIG", "SET", "maxmemory", "0"]).unwrap();
    ask(&["INFO"]).unwrap();
    let room_for_a_connection = 150_000;
    let limit = number(ask(&["INFO"]).unwrap(), "used_memory:") + room_for_a_connection;
    ask(&["CONFIG", "SET", "maxmemory", &limit.to_string()]).unwrap();

    let report = program::check("2s", &[&server.address(), "-i", "0.2"]);
    assert_eq!(number(ask(&["INFO"]).unwrap(), "evicted_keys:"), 0);
    assert!(report["commands_sent"]["client|list"].is_null());
    assert!(report["not_checked"].to_string().contains("could evict keys"));

    // The list that was not asked for does evict.
    let mut look = redis::pipe();
    look.cmd("CLIENT").arg("LIST").cmd("SET").arg("a").arg("b");
    let _ = look.exec(&mut server.connect().unwrap());
    assert!(number(ask(&["INFO"]).unwrap(), "evicted_keys:") > 0);
}

#[test]
fn an_idle_full_cache_loses_little_and_its_clients_are_not_blamed() {
    let server = Server::start(&["maxmemory 4mb", "maxmemory-policy allkeys-lru"]).unwrap();
    let mut writer = server.connect().unwrap();
    let evicted = |writer: &mut redis::Connection| -> u64 {
        let info: redis::InfoDict = redis::cmd("INFO").arg("stats").query(writer).unwrap();
        info.get("evicted_keys").unwrap()
    };
    evicted(&mut writer);
    for number in 0..22_000 {
        redis::Cmd::set(format!("page:{number}"), [0; 120].as_slice()).exec(&mut writer).unwrap();
    }
    let before = evicted(&mut writer);
    assert!(before > 0);

    let report = program::check("3s", &[&server.address(), "-i", "0.3"]);
    assert!(program::entry(&report, "findings", "eviction").is_none(), "{report:#}");
    let lost = evicted(&mut writer) - before;
    assert!(lost < 400, "{lost} keys of 200 bytes were evicted");

    // The scan's evictions show only in a sample that comes after it.
    let report = program::check("6s", &[&server.address(), "--allow", "scan,values"]);
    assert!(program::entry(&report, "findings", "eviction").is_none(), "{report:#}");
    let admits_it = report.to_string().contains("made room for rediag's own");
    assert!(admits_it || is_before_7(&server), "{report:#}");
}
