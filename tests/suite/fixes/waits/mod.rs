//! Locks, shared connections and stuck calls, on real Spring Boot, Lettuce, Redisson and Jedis.

mod calls;
mod connections;
mod locks;

use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::fixes::offered::Offered;
use crate::support::java::{self, JavaApp, MAIN_CLASS};
use crate::support::program::{alarms, check};
use crate::support::servers::{Server, wait_until};

const REDISSON: &str = "waits-redisson";
const SPRING: &str = "waits-spring";
const THREADS: usize = 12;

/// An application's own record.
#[derive(Deserialize)]
struct Tally {
    done: u64,
    failed: u64,
    /// The threads that have the frame that was asked about.
    there: usize,
}

struct Service {
    app: JavaApp,
    folder: TempDir,
}

impl Service {
    fn start(module: &str, port: u16, mode: &str, options: &[&str]) -> Self {
        Self::launch(module, port, mode, options, tempfile::tempdir().unwrap())
    }

    /// With one of its classes replaced by `host`, which has the fix in place of `// FIX`.
    fn with_fix(
        module: &str,
        port: u16,
        mode: &str,
        options: &[&str],
        host: &str,
        fix: &Offered,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let text = fix.copy.as_ref().unwrap().replace("// the work", "work.run();");
        let file = folder.path().join("Fixed.java");
        std::fs::write(&file, host.replace("// FIX", &text)).unwrap();
        let mut javac = Command::new("javac");
        let release = if module == SPRING { "17" } else { "8" };
        javac.args([
            "-J-XX:TieredStopAtLevel=1",
            "-Xlint:all,-path,-classfile,-options",
            "-Werror",
        ]);
        javac.args(["--release", release, "-proc:none", "-cp", &java::classpath(module), "-d"]);
        assert!(javac.arg(folder.path()).arg(file).status().unwrap().success());
        Self::launch(module, port, mode, options, folder)
    }

    fn launch(module: &str, port: u16, mode: &str, options: &[&str], folder: TempDir) -> Self {
        Self { app: JavaApp::spawn(java_command(module, port, mode, options, &folder)), folder }
    }

    fn pid(&self) -> String {
        self.app.pid().to_string()
    }

    #[track_caller]
    fn wait_until(&mut self, frame: &str, condition: impl Fn(&Tally) -> bool) -> &mut Self {
        wait_until("the application is staged", || Ok(condition(&self.app.ask(frame)))).unwrap();
        self
    }

    #[track_caller]
    fn wait_for(&mut self, threads: usize, frame: &str) -> &mut Self {
        self.wait_until(frame, |tally| tally.there == threads)
    }

    fn check(&self, server: &Server) -> Value {
        check("5s", &[&server.address(), "--pid", &self.pid()])
    }

    fn check_inside(&self, server: &Server) -> Value {
        check("5s", &[&server.address(), "--pid", &self.pid(), "--allow", "attach"])
    }

    fn thread_dump(&self, name: &str) -> PathBuf {
        let dump = Command::new(java::jdk_tool("jstack")).arg(self.pid()).output().unwrap();
        let path = self.folder.path().join(name);
        std::fs::write(&path, dump.stdout).unwrap();
        path
    }
}

/// Classes in `folder` take the place of the module's own.
fn java_command(
    module: &str,
    port: u16,
    mode: &str,
    options: &[&str],
    folder: &TempDir,
) -> Command {
    // Spring Boot 3 needs Java 17, which the JDK under test may not be.
    let is_too_old = module == SPRING && java::jdk_version() < 17;
    let mut command = Command::new(if is_too_old { "java".into() } else { java::jdk_tool("java") });
    let classpath = format!("{}:{}", folder.path().display(), java::classpath(module));
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx128m"]);
    command.args([format!("-Dport={port}"), format!("-Dmode={mode}")]).args(options);
    command.args(["-cp", &classpath, MAIN_CLASS]);
    command
}

/// The first finding is that one, as `playbook/conclusion`, and has all those words in it.
#[track_caller]
fn assert_leads<'a>(report: &'a Value, name: &str, words: &[&str]) -> &'a Value {
    let finding = &report["findings"][0];
    let (playbook, conclusion) = name.split_once('/').unwrap();
    let is_it = finding["playbook"] == playbook && finding["conclusion"] == conclusion;
    assert!(
        is_it && finding["severity"] != "note",
        "{name} does not lead: {:#}",
        report["findings"]
    );
    for word in words {
        assert!(finding.to_string().contains(word), "no {word:?} in {finding:#}");
    }
    finding
}

/// A host that stalls makes a true finding of its own, which says nothing of the application.
#[track_caller]
fn assert_quiet(report: &Value) {
    let of_the_host = ["node-stall", "client-starved"];
    let is_quiet = alarms(report).iter().all(|playbook| of_the_host.contains(playbook));
    assert!(is_quiet, "{:#}", report["findings"]);
}
