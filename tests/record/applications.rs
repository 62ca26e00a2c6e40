//! Recording the incidents that the lab cannot stage, since they need a real client library or a router.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::evidence::SPAN;
use crate::support::apps::{self, App};
use crate::support::network::{Network, SERVER};
use crate::support::program::{Run, command};
use crate::support::servers::Server;

pub fn network_path(is_healthy: bool, folder: &Path) -> Result<PathBuf> {
    let network = Network::start();
    let app = App::start(network.application.inside(&apps::node("steady", SERVER)));
    if !is_healthy {
        let socket = network.application.run("ss -Htn");
        let port = socket.split_whitespace().nth(3).unwrap().rsplit(':').next().unwrap();
        network.filter(&format!("tcp sport {port} drop"));
        network.application.wait_for("ss -tni", "backoff:");
    }
    let (recorder, file) = recorder(&[SERVER, "--pid", &app.pid()], SPAN, folder);
    finish(network.server.inside(&recorder), file)
}

pub fn python_deadlock(span: &str, folder: &Path) -> Result<PathBuf> {
    let server = Server::start(&[])?;
    let app = App::start(apps::python_script("threaded.py", "deadlock", &server.address()));
    let arguments = [&server.address(), "--pid", &app.pid(), "--allow", "memory"];
    let (recorder, file) = recorder(&arguments, span, folder);
    finish(recorder, file)
}

fn recorder(arguments: &[&str], span: &str, folder: &Path) -> (Command, PathBuf) {
    let file = folder.join("application.rediag");
    let mut recorder = command(&["record", "--for", span, "-o", file.to_str().unwrap()]);
    recorder.args(arguments);
    (recorder, file)
}

fn finish(recorder: Command, file: PathBuf) -> Result<PathBuf> {
    let recorded = Run::of(recorder);
    ensure!(recorded.status == 0, "{}", recorded.errors);
    Ok(file)
}
