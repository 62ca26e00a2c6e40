use super::*;
use crate::sampling::check_allowing;
use crate::support::servers::Fleet;
use crate::support::traffic::Traffic;

fn hammer(server: &Server, command: &str) -> Traffic {
    Traffic::start(server, &[command; 30])
}

#[test]
fn the_check_that_is_offered_names_the_key_or_its_tag() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let owner = fleet.servers.iter().find(|server| server.run("SET {shop} 1").is_ok()).unwrap();
    let reads: Vec<String> = (0..30).map(|number| format!("GET {{shop}}:{number}")).collect();
    let _readers = Traffic::start(owner, &reads.iter().map(String::as_str).collect::<Vec<_>>());
    let report = check("2s", &[owner.address()]);
    let named = follow(&Offered::in_report(&report, "hot-key/name"));
    assert!(Offered::in_report(&named, "hot-key/narrow-tag").words.contains("jobs, locks"));
}

#[test]
fn only_what_is_read_is_copied_and_a_lock_is_never_split() {
    let server = Server::start(&[]).unwrap();
    let report_on = |command| {
        let _callers = hammer(&server, command);
        check_allowing("monitor", "2s", &server)
    };
    let read = report_on("GET banner");
    assert!(Offered::in_report(&read, "hot-key/local-copy").copy.is_none(), "no library is known");
    assert!(Offered::in_report(&read, "hot-key/spread").words.contains("16 copies"));

    for command in ["SET nightly me NX", "GET session:7"] {
        let report = report_on(command);
        assert!(Offered::in_report(&report, "hot-key/call-less").copy.is_none());
        assert_eq!(finding(&report, "hot-key")["fixes"].as_array().unwrap().len(), 1, "{command}");
    }
}
