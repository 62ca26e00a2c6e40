//! A program whose Jedis connection gets out of step, and the log that it writes.

use std::fs;
use std::process::Command;

use super::java::{classpath, jdk_tool};
use super::servers::Server;

pub const VISITS: &str = include_str!("Visits.java");

/// Compiles and runs the program with Jedis 2.9, which goes on using a connection that timed out.
pub fn log_of(source: &str) -> String {
    let server = Server::start(&[]).unwrap();
    fs::write(server.folder().join("Visits.java"), source).unwrap();
    let libraries = format!("{}:.", classpath("pools-jedis-2.9"));
    let run = |tool: &str, arguments: &[&str]| {
        let mut command = Command::new(jdk_tool(tool));
        command.args(["-cp", &libraries]).args(arguments).current_dir(server.folder());
        let result = command.output().unwrap();
        assert!(result.status.success(), "{result:?}");
        String::from_utf8(result.stdout).unwrap()
    };
    run("javac", &["-Xlint:all,-path", "-Werror", "Visits.java"]);
    run("java", &[&format!("-Dport={}", server.port()), "Visits"])
}
