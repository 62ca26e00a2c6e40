//! A pasted command reaches its node in the way that rediag did.

use crate::fixes::offered::{Offered, shell};
use crate::support::program::{self, Run};
use crate::support::servers::Server;

const PLAYBOOK: &str = r#"
id = "own"
title = "Own"
about = "It always finds something."
step = [{ id = "any", question = "Any?", needs = ["info"], when = "true", yes.conclude = "found" }]
conclusion = [{ id = "found", severity = "note", certainty = "likely", side = "server", summary = "Found" }]

[[fix]]
id = "ask"
title = "Ask who we are"
copy = "{{ nodes[0] | cli }} ACL WHOAMI"
risk = "None."
undo = "None."

[[fix]]
id = "set"
title = "Wait longer"
set = { name = "repl-timeout", on = "nodes", raise_to = "600" }
risk = "None."
"#;

fn fixes(arguments: &[&str], password_in_environment: Option<&str>) -> [Offered; 2] {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("own.toml"), PLAYBOOK).unwrap();
    let mut command = program::command(&["check", "--format", "json", "--for", "2s"]);
    command.args(arguments).arg("--playbook-dir").arg(folder.path());
    command.envs(password_in_environment.map(|password| ("REDISCLI_AUTH", password)));
    let run = Run::of(command);
    assert!(!format!("{run:?}").contains("hunter2"), "the password was shown: {run:?}");
    ["own/ask", "own/set"].map(|name| Offered::in_report(&run.json(), name))
}

#[test]
fn over_tls_and_as_the_same_user() {
    let folder = tempfile::tempdir().unwrap();
    let pem = folder.path().join("both.pem").display().to_string();
    shell(&format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node \
         -out {pem} -keyout {pem}"
    ));
    let settings = format!(
        "port 0\ntls-port {{port}}\ntls-cert-file {pem}\ntls-key-file {pem}\n\
         tls-ca-cert-file {pem}\nuser default off\nuser oncall on >hunter2 ~* +@all"
    );
    let server = Server::start(&[&settings]).unwrap();
    let address = server.address();
    let tls = [&address, "--tls", "--cacert", &pem, "--cert", &pem, "--key", &pem];
    let login = [&tls[..], &["--user", "oncall"]].concat();

    let [ask, set] = fixes(&login, Some("hunter2"));
    let paste = |fix: Offered| shell(&format!("REDISCLI_AUTH=hunter2 {}", fix.copy.unwrap()));
    assert_eq!(paste(ask), "oncall\n");
    assert_eq!(paste(set), "OK\n");

    shell(&format!(
        "redis-cli -p {} --tls --insecure --cert {pem} --key {pem} --user oncall -a hunter2 \
         CONFIG SET repl-timeout 60",
        server.port()
    ));
    let [ask, _] = fixes(&[&login[..], &["-a", "hunter2"]].concat(), None);
    assert!(shell(&format!("echo hunter2 | {}", ask.copy.unwrap())).contains("oncall"));
}

#[test]
fn behind_nat() {
    let closed = Server::start(&[]).unwrap();
    let (announced, announced_port) = (closed.address(), closed.port());
    let port = format!("cluster-announce-port {announced_port}");
    let server =
        Server::start(&["cluster-enabled yes", "cluster-announce-ip 127.0.0.1", &port]).unwrap();
    drop(closed);
    let map = format!("{announced}={}", server.address());
    for arguments in [vec![server.address()], vec![announced, "--map".to_owned(), map]] {
        let [ask, _] = fixes(&arguments.iter().map(String::as_str).collect::<Vec<_>>(), None);
        assert_eq!(ask.paste(), "default\n");
    }
}
