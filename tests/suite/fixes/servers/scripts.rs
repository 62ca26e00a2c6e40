//! Scripts that block a node, and scripts that fill its cache.

use super::*;

fn block_with(server: &Server, script: &str) -> redis::Connection {
    let mut caller = server.connect().unwrap();
    caller
        .send_packed_command(&redis::cmd("EVAL").arg(script).arg(0).get_packed_command())
        .unwrap();
    wait_until("the node is busy", || Ok(server.run("PING").is_err())).unwrap();
    caller
}

fn hoarding(server: &Server) -> std::sync::mpsc::Sender<()> {
    let (mut connection, mut number) = (server.connect().unwrap(), 0);
    looping(20, move || {
        number += 1;
        let _ =
            redis::cmd("SCRIPT").arg("LOAD").arg(format!("return {number}")).exec(&mut connection);
    })
}

#[test]
fn a_script_is_killed_and_no_shutdown_is_offered_to_paste() {
    let server = Server::start(&["lua-time-limit 50"]).unwrap();
    fill(&server, "order:", 5, 1);
    let _caller = block_with(&server, "while true do end");
    let report = check("2s", &[server.address()]);
    Offered::in_report(&report, "busy-script/kill").paste();
    wait_for(&server, "PING", "PONG");
    assert_eq!(key_count(&server), 5);
    assert_only_says(&Offered::in_report(&report, "busy-script/stop-node"), "SHUTDOWN NOSAVE");
    assert_over(&server, "busy-script");
}

#[test]
fn a_cache_of_scripts_is_flushed_only_where_that_is_quick_and_breaks_nobody() {
    let server = Server::start(&[]).unwrap();
    fill(&server, "order:", 5, 1);
    let hoarder = hoarding(&server);
    let flush = Offered::in_report(&look_at(&server), "busy-script/flush");
    drop(hoarder);
    flush.paste();
    assert!(info_number(&server, "number_of_cached_scripts") <= 1);
    assert_eq!(key_count(&server), 5);

    let mut many = redis::pipe();
    for number in 0..10_000 {
        many.cmd("SCRIPT").arg("LOAD").arg(format!("return -{number}")).ignore();
    }
    many.exec(&mut server.connect().unwrap()).unwrap();
    let _hoarder = hoarding(&server);
    let flush = Offered::in_report(&look_at(&server), "busy-script/flush");
    let version: String = server.info("valkey_version").or(server.info("redis_version")).unwrap();
    if version.as_str() < "7.4" {
        assert_only_says(&flush, "even with ASYNC");
    } else {
        assert!(flush.copy.is_some(), "{flush:?}");
    }

    let hash: String = server.query("SCRIPT LOAD return").unwrap();
    server.run(&format!("EVALSHA {hash} 0")).unwrap();
    assert_only_says(&Offered::in_report(&look_at(&server), "busy-script/flush"), "by their hash");
}
