//! Real input to start from, made by the real servers, runtimes and tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::apps::{self, App};
use crate::java::{JavaApp, jdk_tool};
use crate::servers::Fleet;
use crate::{FOLDER, built};

pub const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

pub fn make<'a>(more: impl Iterator<Item = &'a Path>) {
    let _ = fs::remove_dir_all(folder(""));
    for kind in ["text", "archives", "heap-dump"] {
        fs::create_dir_all(folder(kind)).unwrap();
    }
    let cluster = Fleet::cluster(3, 3, &["slowlog-log-slower-than 0"]).unwrap();
    of_servers(&cluster);
    of_a_jvm(&cluster);
    of_python_and_go();
    let cases = built::entries(Path::new(CASES)).into_iter().flat_map(|it| built::entries(&it));
    let logs = cases.filter(|file| file.extension().is_some_and(|it| it == "log" || it == "txt"));
    for (number, file) in logs.chain(more.flat_map(built::entries)).enumerate() {
        fs::copy(file, folder("text").join(number.to_string())).unwrap();
    }
    let pack = "tar cf ../archives/tar info clients && tar czf ../archives/tgz info clients && \
                gzip -c info > ../archives/gz && python3 -m zipfile -c ../archives/zip info clients";
    let status = Command::new("sh").args(["-c", pack]).current_dir(folder("text")).status();
    assert!(status.unwrap().success());
}

pub fn folder(kind: &str) -> PathBuf {
    Path::new(FOLDER).join("seeds").join(kind)
}

pub fn of(kind: &str) -> Vec<Vec<u8>> {
    built::entries(&folder(kind)).iter().map(|file| fs::read(file).unwrap()).collect()
}

fn keep(name: &str, command: &mut Command) {
    fs::write(folder("text").join(name), command.output().unwrap().stdout).unwrap();
}

fn of_servers(cluster: &Fleet) {
    let server = &cluster.servers[0];
    for (name, words) in [
        ("info", "INFO everything"),
        ("clients", "CLIENT LIST"),
        ("nodes", "CLUSTER NODES"),
        ("slow-log", "--no-raw SLOWLOG GET 4"),
        ("slow-log-raw", "SLOWLOG GET 4"),
        ("slow-log-json", "--json SLOWLOG GET 4"),
        ("slow-log-csv", "--csv SLOWLOG GET 4"),
    ] {
        let port = server.port().to_string();
        keep(name, Command::new("redis-cli").args(["-p", &port]).args(words.split(' ')));
    }
    for (name, server) in [("primary-log", server), ("replica-log", &cluster.replicas()[0])] {
        fs::copy(server.folder().join("server.log"), folder("text").join(name)).unwrap();
    }
}

fn of_a_jvm(cluster: &Fleet) {
    let port = format!("-Dport={}", cluster.servers[0].port());
    let app = JavaApp::start("pools-jedis-newest", &[&port, "-Dthreads=8", "-Dpool=1"]);
    app.wait_for_frames(&["borrowObject"]);
    let pid = app.pid().to_string();
    keep("jstack", Command::new(jdk_tool("jstack")).args(["-l", &pid]));
    let mut dump = Command::new(jdk_tool("jcmd"));
    dump.args([&pid, "GC.heap_dump"]).arg(folder("heap-dump").join("app.hprof"));
    assert!(dump.output().unwrap().status.success());
}

fn of_python_and_go() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let app = App::start(apps::python_script("threaded.py", "deadlock", &server.seed()));
    keep("py-spy", apps::python_tool("py-spy").args(["dump", "--locals", "--pid", &app.pid()]));
    App::start(apps::go_pools("nested", &server.seed(), "go-redis-9", &folder("text")));
}
