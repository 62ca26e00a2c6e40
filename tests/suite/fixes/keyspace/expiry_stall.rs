use super::*;
use crate::support::program::alarms;

/// Enough that freeing it takes a fast machine over a tenth of a second.
fn build_a_large_set(server: &Server) {
    let mut connection = server.connect().unwrap();
    let script = "for n = 1, 100000 do redis.call('SADD', 'visitors', ARGV[1] .. ':' .. n) end";
    for part in 0..15 {
        redis::cmd("EVAL").arg(script).arg(0).arg(part).exec(&mut connection).unwrap();
    }
}

fn watch_it_expire(server: &Server) -> Value {
    build_a_large_set(server);
    check_while(server, 4, &[], || server.run("PEXPIRE visitors 1").unwrap())
}

#[test]
fn freeing_in_the_background_ends_the_stall() {
    let server = Server::start(&["lazyfree-lazy-expire no"]).unwrap();
    let report = watch_it_expire(&server);
    assert!(Offered::in_report(&report, "expiry-stall/smaller-keys").copy.is_none());
    let fix = Offered::in_report(&report, "expiry-stall/free-lazily");
    fix.try_setting(&server, "lazyfree-lazy-expire", |_| {
        assert!(!alarms(&watch_it_expire(&server)).contains(&"expiry-stall"));
    });
}
