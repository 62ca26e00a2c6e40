//! Commands, flags, their values and the exit statuses.

use std::net::TcpListener;
use std::process::Stdio;

use regex::Regex;
use rustix::process::Signal;

use super::{Names, assert_kept, closed_port, contract, lines_of};
use crate::support::program::{Run, command, run};
use crate::support::servers::{OwnedChild, wait_until};
use crate::{files_under, in_project, stem};

/// Names such as `rediag check --format <>` and `rediag check --format json`, from `--help`.
pub fn names_in_help(words: &[&str]) -> Names {
    let flag = Regex::new(r"^ {2,6}(?:(-\w)(?:, )?)?(--[\w-]+)?( <\S+>)?(?: |$)").unwrap();
    let described_value = Regex::new(r"^ +- ([\w-]+)(:|$)").unwrap();
    let listed_values = Regex::new(r"\[possible\s+values:([^\]]*)\]").unwrap();

    let help = run(&[words, &["--help"]].concat()).output;
    let help = listed_values.replace_all(&help, |found: &regex::Captures| {
        found[1].split(',').map(|value| format!("\n - {}", value.trim())).collect::<String>()
    });
    let program = [&["rediag"], words].concat().join(" ");
    let mut names = Names::from([program.clone()]);
    let mut last_flag = program.clone();
    for line in help.lines() {
        if let Some(value) = described_value.captures(line) {
            names.insert(format!("{last_flag} {}", &value[1]));
        } else if let Some(found) = flag.captures(line) {
            let takes_value = if found.get(3).is_some() { " <>" } else { "" };
            for name in [found.get(1), found.get(2)].into_iter().flatten() {
                last_flag = format!("{program} {}", name.as_str());
                names.insert(format!("{last_flag}{takes_value}"));
            }
        }
    }
    for subcommand in subcommands(&help) {
        names.extend(names_in_help(&[words, &[subcommand]].concat()));
    }
    names
}

fn subcommands(help: &str) -> Vec<&str> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let lines = section.take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line[2..].split(' ').next());
    names.filter(|name| !name.is_empty() && *name != "help").collect()
}

fn run_without_servers(words: &[&str]) -> Run {
    let mut command = command(words);
    command.env("PATH", "").current_dir(contract("recordings"));
    Run::of(command)
}

#[test]
fn every_command_flag_and_value_is_kept() {
    assert_kept("commands", &names_in_help(&[]));
}

#[test]
fn every_lab_scenario_is_kept() {
    let mut scenarios = Names::new();
    for playbook in files_under(&in_project("playbooks")) {
        // A scenario that it knows gets as far as looking for a server.
        if run_without_servers(&["lab", stem(&playbook)]).status == 3 {
            scenarios.insert(stem(&playbook).to_owned());
        }
    }
    assert_kept("lab-scenarios", &scenarios);
}

#[test]
fn every_command_line_ends_as_it_did() {
    for line in lines_of("command-lines.txt") {
        let line = line.replace("CLOSED", &closed_port());
        let parts: Vec<&str> = line.split('|').map(str::trim).collect();
        let [status, typed, words] = parts[..] else { panic!("{line}") };
        let run = run_without_servers(&typed.split(' ').collect::<Vec<_>>());
        let has_words = run.output.contains(words) || run.errors.contains(words);
        assert!(run.status.to_string() == status && has_words, "{line}\n{run:?}");
    }
}

#[test]
fn an_interrupted_verify_exits_with_130() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let mut command = command(&["verify", "round-trips", &address, "--allow", "write"]);
    command.stderr(Stdio::null());
    let mut verify = OwnedChild::spawn(command).unwrap();
    let mut connection = None;
    wait_until("it has connected", || {
        connection = silent.accept().ok();
        Ok(connection.is_some())
    })
    .unwrap();
    verify.signal(Signal::INT).unwrap();
    assert_eq!(verify.wait().unwrap().code(), Some(130));
}
