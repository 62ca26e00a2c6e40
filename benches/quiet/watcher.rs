//! One `rediag record`, on one deployment and on every application that is connected to it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use rustix::process::Signal;
use serde_json::Value;

use crate::servers::OwnedChild;
use crate::{process, program};

const MOST_GROWTH: f64 = 1.1;

pub struct Watcher {
    name: &'static str,
    child: OwnedChild,
    warnings: JoinHandle<usize>,
    /// Megabytes and descriptors, of rediag and its agent together.
    sizes: Vec<(f64, f64)>,
}

impl Watcher {
    pub fn start(name: &'static str, seed: &str) -> Result<Self> {
        let recording = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("quiet-{name}.rediag"));
        let _ = fs::remove_file(&recording);
        let mut command = program::command(&["record", seed, "--format", "json"]);
        command.args(["--via", "env REACHED={}", "--on", "here"]);
        command.args(["--allow", "attach,memory,scan,values,monitor"]).arg("-o").arg(recording);
        command.stdout(Stdio::piped());
        let mut child = OwnedChild::spawn(command)?;
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let warnings = thread::spawn(move || lines.filter(|line| show_warning(name, line)).count());
        Ok(Self { name, child, warnings, sizes: Vec::new() })
    }

    pub fn measure(&mut self) -> String {
        let family = family_of(self.child.id());
        let megabytes: f64 = family.iter().map(|&pid| process::megabytes(pid, "VmRSS")).sum();
        let descriptors: usize = family.iter().map(|&pid| process::descriptors(pid)).sum();
        self.sizes.push((megabytes, descriptors as f64));
        format!("{}: {megabytes:.1} MB, {descriptors} descriptors", self.name)
    }

    /// Whether it was quiet and flat. Its charts are full by half way.
    pub fn finish(mut self) -> Result<bool> {
        self.child.signal(Signal::INT)?;
        self.child.wait()?;
        let warnings = self.warnings.join().unwrap();
        let (earlier, last) = self.sizes.split_at(self.sizes.len() * 3 / 4);
        let growth = |part: fn(&(f64, f64)) -> f64| {
            let most = |sizes: &[(f64, f64)]| sizes.iter().map(part).fold(0.0, f64::max);
            most(last) / most(&earlier[..=self.sizes.len() / 2])
        };
        let (memory, descriptors) = (growth(|it| it.0), growth(|it| it.1));
        println!(
            "{}: {warnings} warnings; the last quarter had {memory:.2} times the memory of the \
             first half, and {descriptors:.2} times the descriptors",
            self.name
        );
        Ok(warnings == 0 && memory.max(descriptors) <= MOST_GROWTH)
    }
}

/// Returns whether the line begins one.
fn show_warning(name: &str, line: &str) -> bool {
    let finding: Value = serde_json::from_str(line).unwrap();
    let word = |field: &str| finding[field].as_str().unwrap_or_default();
    let is_warning = word("severity") != "note" && matches!(word("event"), "began" | "worsened");
    if is_warning {
        let id = format!("{}.{}", word("playbook"), word("conclusion"));
        println!("{}: WARNING in {name}, {id}: {}", word("at"), word("summary"));
    }
    is_warning
}

fn family_of(pid: u32) -> Vec<u32> {
    let mut family = vec![pid];
    for task in fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten() {
        let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
        family.extend(children.split_whitespace().flat_map(|it| family_of(it.parse().unwrap())));
    }
    family
}
