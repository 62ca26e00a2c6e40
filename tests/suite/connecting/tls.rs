//! TLS, with certificates as people make them.

use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use super::*;
use crate::support::pty::Console;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

struct Authority(TempDir);

impl Authority {
    fn new() -> Self {
        let authority = Self(tempfile::tempdir().unwrap());
        authority.self_sign("ca");
        authority
    }

    fn self_sign(&self, name: &str) {
        self.run(&format!(
            "openssl req -x509 {NEW_KEY} -subj /CN={name} -out {name}.crt -keyout {name}.key"
        ));
    }

    /// Without extensions, OpenSSL before 3.2 makes a certificate of version 1.
    fn issue(&self, name: &str, extensions: &str) {
        std::fs::write(self.file("extensions"), extensions).unwrap();
        let extensions = if extensions.is_empty() { "" } else { "-extfile extensions" };
        self.run(&format!(
            "openssl req {NEW_KEY} -subj /CN={name} -out request -keyout {name}.key"
        ));
        self.run(&format!(
            "openssl x509 -req -in request -CA ca.crt -CAkey ca.key -out {name}.crt \
             {extensions}"
        ));
    }

    fn serve(&self, name: &str, settings: &[&str]) -> Server {
        let files = [("ca-cert", "ca.crt"), ("cert", "*.crt"), ("key", "*.key")]
            .map(|(kind, file)| format!("tls-{kind}-file {}", self.file(&file.replace('*', name))));
        let files = files.each_ref().map(String::as_str);
        Server::start(&[&["port 0", "tls-port {port}"], &files[..], settings].concat()).unwrap()
    }

    fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn identity(&self, name: &str) -> String {
        format!("--cert {0}.crt --key {0}.key", self.file(name))
    }

    fn run(&self, line: &str) {
        let words: Vec<_> = line.split_whitespace().collect();
        let run = Command::new(words[0]).args(&words[1..]).current_dir(&self.0).output().unwrap();
        assert!(run.status.success(), "{run:?}");
    }
}

#[test]
fn a_cluster_announces_ips_and_its_certificates_have_only_names() {
    let authority = Authority::new();
    authority.issue("shared", "subjectAltName=DNS:localhost");
    authority.issue("own", "subjectAltName=DNS:cache-2");
    let servers = ["shared", "shared", "own"]
        .map(|name| authority.serve(name, &["cluster-enabled yes", "tls-cluster yes"]));
    let (ca, identity) = (authority.file("ca.crt"), authority.identity("shared"));
    let addresses = servers.each_ref().map(Server::address).join(" ");
    authority.run(&format!(
        "redis-cli --tls --cacert {ca} {identity} --cluster create {addresses} --cluster-yes"
    ));
    let (by_name, by_ip) = (format!("-h localhost -p {}", servers[0].port()), servers[0].address());

    assert_watches(&format!("{by_ip} --tls --cacert {ca} {identity} --sni localhost"), 3);
    assert_watches(&format!("rediss://{by_ip} --insecure {identity}"), 3);
    assert_watches(&format!("{by_name} --tls --cacertdir {} {identity}", authority.file("")), 3);
    // A CA of the system's signs for strangers too, so each node must show the name that was typed.
    let report = check_that(&format!("SSL_CERT_FILE={ca} {by_name} --tls {identity}"), |report| {
        itertools::sorted(states(report)).eq(["ok", "ok", "unreachable"])
    });
    assert_some(&report, "nodes", "detail", "its certificate is for cache-2");

    assert_refused(&format!("{by_ip} --tls --cacert {ca} {identity}"), "add --sni localhost");
    assert_refused(&format!("{by_name} --tls {identity}"), "name the CA with --cacert");
    assert_refused(&format!("{by_name} --tls --cacert {ca}"), "--cert");
    assert_refused(&by_name, "--tls");
    assert_reaches(&format!("{by_name} --tls --cacert {ca} {identity}"), 3);
}

#[test]
fn certificates_without_names_or_a_ca_are_verified_as_redis_cli_does() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    authority.issue("bare", "");
    authority.issue("nameless", "keyUsage=digitalSignature");
    authority.self_sign("lone");
    let identity = authority.identity("bare");
    for (name, trusted, protocol) in [
        ("bare", "ca.crt", "TLSv1.3"),
        ("bare", "ca.crt", "TLSv1.2"),
        ("nameless", "ca.crt", "TLSv1.3"),
        ("lone", "lone.crt", "TLSv1.3"),
    ] {
        let server = authority.serve(name, &[&format!("tls-protocols {protocol}")]);
        let line = format!("{} --tls {identity}", server.address());
        assert_watches(&format!("{line} --cacert {}", authority.file(trusted)), 1);
        assert_refused(&format!("{line} --cacert {}", stranger.file("ca.crt")), "trusted CA");
        assert_refused(&format!("SSL_CERT_FILE={} {line}", authority.file(trusted)), "--cacert");
    }
}

#[test]
fn an_expired_certificate_is_named_and_a_frozen_node_hangs() {
    let authority = Authority::new();
    authority.run(&format!(
        "faketime -f -3d openssl req -x509 {NEW_KEY} -days 1 -subj /CN=old -out old.crt \
         -keyout old.key"
    ));
    let server = authority.serve("old", &["tls-auth-clients no"]);
    let target = format!("rediss://{}", server.address());
    assert_refused(&format!("{target} --cacert {}", authority.file("old.crt")), "has expired");

    let mut console = Console::open(&[&target, "--insecure", "-i", "0.2"]);
    console.wait_for("1/1 answer").press("t");
    server.signal(Signal::STOP).unwrap();
    console.wait_for("stopped answering");
    server.signal(Signal::CONT).unwrap();
    console.wait_for("answers again");
}
