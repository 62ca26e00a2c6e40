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
    let report = check_while(&server, "5s", &[], || redis::cmd("FLUSHDB").exec(&mut shop).unwrap());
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
    let report = check_while(&server, "3s", &[], || server.run("FLUSHALL").unwrap());
    assert!(Offered::in_report(&report, "lost-keys/find-sender").copy.is_none());
    assert!(Offered::find(&report, "lost-keys/deny-flush").is_none());
}
