//! A fix as a report offers it, and pasting it into a shell.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::servers::Server;

#[derive(Debug)]
pub struct Offered {
    /// The title, the text and the risk.
    pub words: String,
    pub copy: Option<String>,
    pub undo: String,
}

impl Offered {
    /// `name` is `playbook/fix-id`. Calling this is what marks a fix as tested.
    #[track_caller]
    pub fn in_report(report: &Value, name: &str) -> Self {
        Self::find(report, name)
            .unwrap_or_else(|| panic!("{name} is not offered: {:#}", report["findings"]))
    }

    pub fn find(report: &Value, name: &str) -> Option<Self> {
        let (playbook, id) = name.split_once('/').unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        let fix = findings
            .filter(|finding| finding["playbook"] == playbook)
            .flat_map(|finding| finding["fixes"].as_array().unwrap())
            .find(|fix| fix["id"] == id)?;
        Some(Self {
            words: ["title", "text", "risk"].map(|key| fix[key].as_str().unwrap_or("")).join(" "),
            copy: fix["copy"].as_str().map(str::to_owned),
            undo: fix["undo"].as_str().unwrap().to_owned(),
        })
    }

    /// Runs the text to copy, and returns what it printed.
    #[track_caller]
    pub fn paste(&self) -> String {
        shell(self.copy.as_ref().unwrap_or_else(|| panic!("there is nothing to copy: {self:?}")))
    }

    /// Pastes a change of setting, lets `check` look at the result, and then pastes the undo. No key
    /// may be lost by the change, and the undo must restore the setting.
    #[track_caller]
    pub fn try_setting(&self, server: &Server, name: &str, check: impl FnOnce(&str)) {
        let before = setting(server, name);
        let keys: u64 = server.query("DBSIZE").unwrap();
        self.paste();
        let after = setting(server, name);
        assert_ne!(after, before, "{self:?}");
        assert!(server.query::<u64>("DBSIZE").unwrap() >= keys, "keys were lost: {self:?}");
        check(&after);
        self.paste_undo();
        assert_eq!(setting(server, name), before, "{self:?}");
    }

    #[track_caller]
    pub fn paste_undo(&self) {
        shell(&self.undo);
    }
}

pub fn setting(server: &Server, name: &str) -> String {
    let (_, value): (String, String) = server.query(&format!("CONFIG GET {name}")).unwrap();
    value
}

/// redis-cli exits with 0 after an error reply, so its output is looked at too.
#[track_caller]
pub fn shell(text: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-e", "-o", "pipefail", "-c", text])
        .env_remove("REDISCLI_AUTH")
        .stdin(Stdio::null());
    let result = bash.output().unwrap();
    let output = String::from_utf8_lossy(&result.stdout).into_owned();
    let has_error =
        output.lines().any(|line| line.starts_with("ERR ") || line.starts_with("(error)"));
    assert!(result.status.success() && !has_error, "{text}\n{result:?}");
    output
}
