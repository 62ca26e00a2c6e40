//! The Java applications under `tests/apps`: built once, and run under a guard.
//!
//! They run on the JDK that `JAVA_HOME` names, or else on the `java` on PATH. Each has the main
//! class `com.example.shop.Main`, prints `ready` once it has started, and ends with its input.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use super::built::{self, APPS};
use super::servers::{OwnedChild, wait_until};

pub const MAIN_CLASS: &str = "com.example.shop.Main";

pub struct JavaApp {
    pub child: OwnedChild,
    output: BufReader<ChildStdout>,
}

impl JavaApp {
    /// `options` go to the JVM: `-Dthreads=50`, `-Xrs`.
    pub fn start(module: &str, options: &[&str]) -> Self {
        Self::spawn(Self::command(module, options))
    }

    pub fn command(module: &str, options: &[&str]) -> Command {
        let mut command = Command::new(jdk_tool("java"));
        command.args(options).args(["-cp", &classpath(module), MAIN_CLASS]);
        command
    }

    pub fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = OwnedChild::spawn(command).expect("java should be installed");
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut app = Self { child, output };
        app.line_starting("ready");
        app
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits until the JDK's own tool shows one thread with all these in its stack.
    pub fn wait_for_frames(&self, frames: &[&str]) {
        let is_there = || {
            let dump = Command::new(jdk_tool("jstack")).arg(self.pid().to_string()).output()?;
            let dump = String::from_utf8_lossy(&dump.stdout);
            Ok(dump.split("\n\n").any(|stack| frames.iter().all(|frame| stack.contains(frame))))
        };
        wait_until(&format!("a thread is in {frames:?}"), is_there).unwrap();
    }

    /// Sends a line, and reads the line of JSON that answers it.
    pub fn ask<T: serde::de::DeserializeOwned>(&mut self, question: &str) -> T {
        writeln!(self.child.stdin.as_mut().unwrap(), "{question}").unwrap();
        serde_json::from_str(&self.line_starting("{\"")).unwrap()
    }

    /// The JVM writes to the same stream, so other lines are passed over.
    fn line_starting(&mut self, start: &str) -> String {
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        lines.find(|line| line.starts_with(start)).expect("the application has ended")
    }
}

/// `java`, `jcmd` and so on.
pub fn jdk_tool(name: &str) -> PathBuf {
    let home = std::env::var_os("JAVA_HOME");
    home.map_or_else(|| name.into(), |home| Path::new(&home).join("bin").join(name))
}

/// The folder with `bin/java`.
pub fn home() -> PathBuf {
    let settings =
        Command::new(jdk_tool("java")).args(["-XshowSettings:properties", "-version"]).output();
    let settings = String::from_utf8(settings.unwrap().stderr).unwrap();
    settings.lines().find_map(|line| line.trim().strip_prefix("java.home = ")).unwrap().into()
}

/// 8, 17, 25.
pub fn jdk_version() -> u32 {
    let banner = Command::new(jdk_tool("java")).arg("-version").output().unwrap().stderr;
    let banner = String::from_utf8_lossy(&banner);
    let version = banner.split('"').nth(1).unwrap().trim_start_matches("1.");
    version.split(['.', '-']).next().unwrap().parse().unwrap()
}

pub fn classpath(module: &str) -> String {
    let folder = built(module);
    let libraries = fs::read_to_string(folder.join("classpath")).unwrap();
    format!("{}:{libraries}", folder.join("classes").display())
}

/// The folder with a module's build output.
pub fn built(module: &str) -> PathBuf {
    static OUTPUT: LazyLock<PathBuf> = LazyLock::new(build_if_changed);
    OUTPUT.join(module)
}

fn build_if_changed() -> PathBuf {
    let mut sources = built::entries(Path::new(APPS));
    sources.retain(|path| path.ends_with("pom.xml") || path.join("pom.xml").exists());
    built::folder("apps", &sources, |output| {
        let mut maven = Command::new("mvn");
        maven.args(["--batch-mode", "--quiet", "package"]).current_dir(APPS);
        // One build serves every JDK that the applications are run on.
        maven.arg(format!("-Dapps.output={}", output.display())).env_remove("JAVA_HOME");
        let result = maven.output().expect("Maven should be installed");
        assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stdout));
    })
}
