//! Makes the recorded cases and the demos. `tests/record.sh` runs it, and lists its arguments.
//!
//! A case's new evidence replaces the old only if it gives what the case expects.

#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

mod applications;
mod evidence;
mod scrub;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use support::program::{entry, report, run};
use support::recording::Unpacked;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
const DEMOS: [&str; 3] = ["topology-storm", "cross-slot-mget", "pool-deadlock"];
const HEALTHY: &str = "healthy";
/// On loopback, a healthy node that takes this long to answer was held up by the host.
const STALL_US: u64 = 100_000;

fn main() -> ExitCode {
    let mut names: Vec<String> = std::env::args().skip(1).filter(|it| it != "--quiet").collect();
    if names.is_empty() {
        names = playbook_ids();
    }
    let mut status = ExitCode::SUCCESS;
    for name in names.iter().flat_map(|name| cases_named(name)) {
        match if name == "demos" { record_demos() } else { record_case(&name) } {
            Ok(()) => println!("made    {name}"),
            Err(error) => {
                println!("FAILED  {name}: {error:#}");
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}

fn playbook_ids() -> Vec<String> {
    let files = fs::read_dir(Path::new(PROJECT).join("playbooks")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    itertools::sorted(names).map(|name| name.replace(".toml", "")).collect()
}

fn cases_named(name: &str) -> Vec<String> {
    if name == "demos" || name.contains('/') {
        return vec![name.to_owned()];
    }
    vec![format!("{name}/incident"), format!("{name}/{HEALTHY}")]
}

/// `argument` is `PLAYBOOK/CASE` or `PLAYBOOK/CASE=FILE`.
fn record_case(argument: &str) -> Result<()> {
    let (name, given) = argument.split_once('=').unwrap_or((argument, ""));
    let (playbook, case) = name.split_once('/').context("write PLAYBOOK/CASE=FILE")?;
    ensure!(playbook_ids().iter().any(|id| id == playbook), "there is no such playbook");
    let is_healthy = case.starts_with(HEALTHY);
    let scratch = tempfile::tempdir()?;
    let raw = if given.is_empty() {
        ensure!(is_healthy || case == "incident", "the lab stages only incident and {HEALTHY}");
        evidence::make(playbook, is_healthy, scratch.path())?
    } else {
        PathBuf::from(std::env::var_os("REDIAG_CALLED_FROM").unwrap_or_default()).join(given)
    };
    ensure!(raw.is_file(), "there is no file {}", raw.display());

    let extension = raw.extension().context("the file needs an extension")?;
    let evidence = scratch.path().join(case).with_extension(extension);
    scrub::copy(&raw, &evidence);
    if is_healthy && extension == "rediag" {
        refuse_a_stall(&evidence)?;
    }

    let folder = Path::new(PROJECT).join("tests/cases").join(playbook);
    let case_file = scratch.path().join(case).with_extension("toml");
    let written = fs::read_to_string(folder.join(case_file.file_name().unwrap()));
    let expectation = written.unwrap_or_else(|_| first_draft(playbook, is_healthy, &evidence));
    fs::write(&case_file, expectation)?;
    let tried = run(&["playbooks", "test", case_file.to_str().unwrap()]);
    ensure!(tried.status == 0, "{}{}", tried.output, tried.errors);

    fs::create_dir_all(&folder)?;
    for file in [evidence, case_file] {
        fs::copy(&file, folder.join(file.file_name().unwrap()))?;
    }
    Ok(())
}

fn refuse_a_stall(recording: &Path) -> Result<()> {
    for record in Unpacked::read(recording).records() {
        let round_trip_us = record["is"]["node"]["round_trip_us"].as_u64().unwrap_or(0);
        ensure!(
            round_trip_us < STALL_US,
            "a sample took {} ms, so the host stalled; record it when the host is idle",
            round_trip_us / 1000
        );
    }
    Ok(())
}

/// The case file for a new case, which its author then reads and may sharpen.
fn first_draft(playbook: &str, is_healthy: bool, evidence: &Path) -> String {
    let report = report(&[evidence]);
    let mut lines = vec![format!("files = [\"{}\"]", evidence.file_name().unwrap().display())];
    if is_healthy {
        lines.push("quiet = true".to_owned());
        if entry(&report, "ruled_out", playbook).is_some() {
            lines.push(format!("ruled_out = [\"{playbook}\"]"));
        }
    } else {
        lines.push(format!("leads = \"{playbook}\""));
        if let Some(finding) = entry(&report, "findings", playbook) {
            for key in ["conclusion", "severity", "certainty"] {
                lines.push(format!("{key} = {}", finding[key]));
            }
        }
    }
    lines.join("\n") + "\n"
}

fn record_demos() -> Result<()> {
    let assets = Path::new(PROJECT).join("assets");
    for playbook in DEMOS {
        let scratch = tempfile::tempdir()?;
        let raw = evidence::record_lab(playbook, false, "40s", scratch.path())?;
        let leading = report(&[&raw])["findings"][0]["playbook"].clone();
        ensure!(leading == playbook, "{leading} leads in the demo of {playbook}");
        scrub::copy(&raw, &assets.join(format!("demo/{playbook}.rediag")));
    }
    let scratch = tempfile::tempdir()?;
    let raw = applications::python_deadlock("20s", scratch.path())?;
    ensure!(report(&[&raw])["findings"][0]["playbook"] == "pool-deadlock", "Python's is not found");
    scrub::copy(&raw, &assets.join("demo/python-deadlock.rediag"));

    let demo = assets.join("demo/pool-deadlock.rediag");
    let page = run(&["report", demo.to_str().unwrap(), "--redact", "--format", "html"]);
    ensure!(page.status == 1, "{}", page.errors);
    Ok(fs::write(assets.join("example-report.html"), page.output)?)
}
