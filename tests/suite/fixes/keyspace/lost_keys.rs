use super::*;
use crate::fixes::offered::shell;
use crate::sampling::for_each_number;

fn stocked(settings: &[&str]) -> Server {
    let server = Server::start(settings).unwrap();
    for_each_number(&server, 500, &["SET", "page:#", "x"]);
    server
}

#[test]
fn a_flush_is_denied_to_the_user_who_sent_it_and_the_undo_grants_no_more() {
    let server = stocked(&["user shop on nopass ~* +@all -flushall"]);
    let mut shop = server.connect().unwrap();
    redis::cmd("AUTH").arg("shop").arg("any").exec(&mut shop).unwrap();
    let report = check_while(&server, 4, &[], || redis::cmd("FLUSHDB").exec(&mut shop).unwrap());
    let folder = Offered::in_report(&report, "lost-keys/copy-files").paste();
    assert!(folder.contains(server.folder().file_name().unwrap().to_str().unwrap()), "{folder}");

    let deny = Offered::in_report(&report, "lost-keys/deny-flush");
    deny.paste();
    assert!(redis::cmd("FLUSHDB").exec(&mut shop).is_err());
    server.run("FLUSHDB").unwrap();

    assert!(deny.undo.contains("+flushdb"), "{deny:?}");
    shell(&deny.copy.unwrap().replace("-flushdb", "+flushdb"));
    redis::cmd("FLUSHDB").exec(&mut shop).unwrap();
    assert!(redis::cmd("FLUSHALL").exec(&mut shop).is_err());
}

#[test]
fn no_user_is_changed_on_a_guess() {
    let server = stocked(&[]);
    let report = check_while(&server, 3, &[], || server.run("FLUSHALL").unwrap());
    assert!(Offered::in_report(&report, "lost-keys/find-sender").copy.is_none());
    assert!(Offered::find(&report, "lost-keys/deny-flush").is_none());
}

#[test]
fn a_user_who_flushed_earlier_is_not_blamed() {
    let server = stocked(&["user app on nopass ~* +@all"]);
    let mut app = server.connect().unwrap();
    let mut earlier = redis::pipe();
    earlier.cmd("AUTH").arg("app").arg("any").cmd("SELECT").arg(5).cmd("FLUSHDB");
    earlier.exec(&mut app).unwrap();
    let is_idle = regex::Regex::new(r"idle=([4-9]|\d\d) .*cmd=flushdb").unwrap();
    wait_until("that is past", || Ok(is_idle.is_match(&server.query::<String>("CLIENT LIST")?)))
        .unwrap();
    let report = check_while(&server, 4, &[], || server.run("FLUSHDB").unwrap());
    assert_eq!(finding(&report, "lost-keys")["conclusion"], "lost");
    assert!(Offered::find(&report, "lost-keys/deny-flush").is_none());
}

#[test]
fn a_database_that_is_emptied_in_any_other_way_is_found() {
    let empty = Server::start(&[]).unwrap();
    let delete_all =
        "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('UNLINK', key) end";
    for (way, words) in [
        (vec!["EVAL", delete_all, "0"], "UNLINK"),
        (vec!["SWAPDB", "0", "1"], "SWAPDB"),
        (vec!["REPLICAOF", "127.0.0.1", &empty.port().to_string()], "made a replica"),
    ] {
        let server = Server::start(&[]).unwrap();
        for_each_number(&server, 2000, &["SET", "session:#", "x"]);
        let act = || redis::Cmd::new().arg(&way).exec(&mut server.connect().unwrap()).unwrap();
        let report = check_while(&server, 4, &[], act);
        assert_says(&finding(&report, "lost-keys")["cause"], words);
        Offered::in_report(&report, "lost-keys/copy-files").paste();
    }
}

#[test]
fn keys_that_expire_together_are_not_lost() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 2000, &["SET", "page:#", "x"]);
    let expire = || for_each_number(&server, 2000, &["PEXPIRE", "page:#", "200"]);
    let report = check_while(&server, 4, &[], expire);
    assert!(key_count(&server) == 0 && entry(&report, "ruled_out", "lost-keys").is_some());
}
