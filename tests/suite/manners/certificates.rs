//! The dates of self-signed certificates, which rediag checks by itself.

use std::process::Command;

use crate::support::program::run;
use crate::support::servers::Server;

#[test]
fn a_certificate_is_judged_by_its_dates_however_they_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let both = folder.path().join("both.pem").display().to_string();
    for (start, refusal) in [("-1d", None), ("+3d", Some("host's clock"))] {
        // From 2050 a year has four digits. The serial number is longer than the web's rules allow.
        let line = format!(
            "-f {start} openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
             -days 36500 -set_serial 0x{} -subj /CN=cache -keyout /dev/stdout",
            "f".repeat(48)
        );
        let made = Command::new("faketime").args(line.split(' ')).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        std::fs::write(&both, made.stdout).unwrap();
        let (certificate, key) = (format!("tls-cert-file {both}"), format!("tls-key-file {both}"));
        let settings = ["port 0", "tls-port {port}", "tls-auth-clients no", &certificate, &key];
        let server = Server::start(&settings).unwrap();

        let target = format!("rediss://{}", server.address());
        let check = run(&["check", &target, "--for", "2s", "--cacert", &both]);
        match refusal {
            Some(words) => check.assert_refused(3, words),
            None => assert!(check.status < 2, "{check:?}"),
        }
    }
}
