//! Every `rediag` command that the docs and `--help` show is run, on real servers, a real JVM and
//! real files in place of the examples' own.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use regex::Regex;
use tempfile::TempDir;

use crate::support::java::{JavaApp, jdk_tool};
use crate::support::program::{REDIAG, Run, run};
use crate::support::pty::Console;
use crate::support::servers::Fleet;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
const OWN_HOST_ONLY: [(&str, &str); 2] = [
    ("ssh", "shift; exec \"$@\""),
    (
        "kubectl",
        "[ \"$1\" = get ] && exec echo pod/shop-0; [ \"$1\" = logs ] && exec cat app.log; shift 4; exec \"$@\"",
    ),
];
const LOG: &str = "2026-01-05 03:12:40 ERROR redis.clients.jedis.exceptions.JedisException: \
                   Could not get a resource from the pool\n";
const GOROUTINES: &str = "goroutine 1 [select]:\nmain.main()\n\t/src/shop/main.go:12 +0x1d\n";
const AGENT_LINES: &str = r#"{"type":"hello","protocol":1,"name":"shop"}
{"type":"pools","pools":[{"id":"cache","max":8,"in_use":1,"idle":7}]}
"#;

struct Bench {
    fleet: Fleet,
    app: JavaApp,
    folder: TempDir,
    path: String,
}

#[test]
fn the_commands_in_the_docs_work() {
    let pages =
        fs::read_dir(Path::new(PROJECT).join("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages
        .chain([Path::new(PROJECT).join("README.md")])
        .map(|page| fs::read_to_string(page).unwrap());
    let blocks = Regex::new("(?s)```sh\n(.*?)```").unwrap();
    let mut lines: Vec<String> = pages
        .flat_map(|page| {
            blocks
                .captures_iter(&page)
                .map(|block| block[1].replace("\\\n", " "))
                .collect::<Vec<_>>()
        })
        .flat_map(|block| block.lines().map(str::to_owned).collect::<Vec<_>>())
        .collect();
    let help = run(&["--help"]).output;
    lines.extend(
        help.lines()
            .filter(|line| line.starts_with("  rediag "))
            .map(|line| line.trim().split("  ").next().unwrap().to_owned()),
    );
    lines.retain(|line| line.contains("rediag "));
    assert!(lines.len() > 30, "{lines:#?}");

    let bench = Bench::set_up();
    lines.iter().for_each(|line| bench.try_out(line));
}

#[test]
fn the_manual_page_and_the_completions_have_every_command() {
    for text in [run(&["man"]).output.replace("\\-", "-"), run(&["completions", "bash"]).output] {
        for word in
            ["check", "record", "replay", "verify", "agent", "--password-command", "--fixed"]
        {
            assert!(text.contains(word), "{word}");
        }
    }
}

impl Bench {
    fn set_up() -> Self {
        let (fleet, folder) = (Fleet::cluster(3, 0, &[]).unwrap(), tempfile::tempdir().unwrap());
        let app =
            JavaApp::start("spring-1.8", &[&format!("-Dseed={}", fleet.seed()), "-Dthreads=0"]);
        let at = |name: &str| folder.path().join(name);
        let jcmd = |words: &[&str]| {
            Command::new(jdk_tool("jcmd"))
                .arg(app.pid().to_string())
                .args(words)
                .output()
                .unwrap()
                .stdout
        };
        ["bin", "incident", "mine"].into_iter().for_each(|name| fs::create_dir(at(name)).unwrap());
        jcmd(&["GC.heap_dump", at("app.hprof").to_str().unwrap()]);
        symlink("app.hprof", at("heap.hprof")).unwrap();
        let threads = jcmd(&["Thread.print"]);
        for name in ["threads-1.txt", "threads-2.txt", "incident/threads.txt"] {
            fs::write(at(name), &threads).unwrap();
        }
        let clients: String = fleet.servers[0].query("CLIENT LIST").unwrap();
        for (name, text) in [
            ("app.log", LOG),
            ("clients.txt", &clients),
            ("goroutines.txt", GOROUTINES),
            ("pools.jsonl", AGENT_LINES),
        ] {
            fs::write(at(name), text).unwrap();
        }
        for (name, demo) in [
            ("incident", "topology-storm"),
            ("before", "topology-storm"),
            ("after", "cross-slot-mget"),
        ] {
            fs::copy(format!("{PROJECT}/assets/demo/{demo}.rediag"), at(&format!("{name}.rediag")))
                .unwrap();
        }
        symlink(format!("{PROJECT}/tests/cases/failed-save"), at("cases")).unwrap();
        fs::copy(format!("{PROJECT}/playbooks/failed-save.toml"), at("mine/failed-save.toml"))
            .unwrap();
        symlink(REDIAG, at("bin/rediag")).unwrap();
        for (name, script) in OWN_HOST_ONLY {
            fs::write(at("bin").join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(at("bin").join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let path = format!("{}:{}", at("bin").display(), std::env::var("PATH").unwrap());
        Self { fleet, app, folder, path }
    }

    fn try_out(&self, shown: &str) {
        let line = self.adapted(shown);
        let mut shell = Command::new("bash");
        shell
            .args(["-c", &line])
            .current_dir(&self.folder)
            .env("PATH", &self.path)
            .env("XDG_STATE_HOME", self.folder.path());
        let run = Run::of(shell);
        if !run.errors.contains("needs a terminal") {
            return assert!(
                run.status <= 1 && !run.errors.starts_with("rediag: "),
                "{shown}\n{run:?}"
            );
        }
        let in_folder = |word: &String| {
            Some(self.folder.path().join(word))
                .filter(|file| file.is_file())
                .map_or(word.clone(), |file| file.display().to_string())
        };
        let arguments: Vec<String> =
            shlex::split(&line).unwrap().iter().skip(1).map(in_folder).collect();
        let mut console = Console::open_with(&arguments, &[("PATH", &self.path)]);
        let has_started = |console: &Console| {
            let has_its_app =
                !line.contains("--pid") || console.shows("1 app ") && !console.shows("LOST");
            ["3/3 answer", "REPLAY", "FROM FILES", "Choose an incident"]
                .iter()
                .any(|text| console.shows(text))
                && has_its_app
        };
        assert_eq!(console.wait_until(shown, has_started).press("q").exit_status(), 0);
    }

    /// With our own addresses and process, and as brief as it can be.
    fn adapted(&self, shown: &str) -> String {
        let pid = format!("--pid {}", self.app.pid());
        let replacements = [
            (r"\s+#.*", ""),
            (r"HOST:PORT|\bcache\d*:\d+", &self.fleet.seed()),
            (r"--pid \d+", &pid),
            (r" --for \w+", ""),
            (r"rediag (check|record|verify|lab) ", "rediag $1 --for 1s "),
            (r"--from \S+ --to \S+", "--from 2s --to 10s"),
            (r"-o (\w+\.(rediag|html))", &format!("-o {}-$1", fastrand::u32(..))),
        ];
        let replace = |line: String, (pattern, by): &(&str, &str)| {
            Regex::new(pattern).unwrap().replace_all(&line, *by).into_owned()
        };
        replacements.iter().fold(shown.to_owned(), replace)
    }
}
