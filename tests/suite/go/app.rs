//! The application in `tests/apps/go-pools`, and its own record of who holds and who waits.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::apps::{App, STRIPPED, go_binary, go_pools};
use crate::support::inside;

pub const POSITION_INDEPENDENT: &[&str] = &["-ldflags=-s -w", "-buildmode=pie"];
pub const WITH_SYMBOLS: &[&str] = &[];

pub struct GoApp {
    pub app: App,
    address: String,
    folder: TempDir,
}

impl GoApp {
    pub fn start(scene: &str, address: &str, library: &str) -> Self {
        Self::from_binary(&go_binary("go-pools", STRIPPED), scene, address, library)
    }

    pub fn from_binary(binary: &Path, scene: &str, address: &str, library: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(binary);
        command.args(go_pools(scene, address, library, folder.path()).get_args());
        command
            .env("GOTRACEBACK", "all")
            .stderr(File::create(folder.path().join("errors")).unwrap());
        Self { app: App::start(command), address: address.to_owned(), folder }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    pub fn diagnosed(&self, is_expected: impl Fn(&Value) -> bool) -> Value {
        let report = inside::diagnose(&[&self.address], self.app.child.id(), 1);
        assert!(is_expected(&report), "{}\n{}", report["findings"], report["processes"]);
        report
    }

    /// The one pool that is in use has every holder and waiter of the record, and no other.
    #[track_caller]
    pub fn assert_matches(&self, report: &Value) {
        let ledger: Value =
            serde_json::from_slice(&fs::read(self.file("ledger.json")).unwrap()).unwrap();
        let pools = report["processes"][0]["pools"].as_array().unwrap();
        let in_use: Vec<&Value> = pools.iter().filter(|pool| pool["in_use"] != 0).collect();
        let [pool] = in_use[..] else { panic!("{pools:?}") };
        assert_eq!(names(&pool["holding"]), names(&ledger["holding"]), "{pool}");
        assert_eq!(names(&pool["waiting"]), names(&ledger["waiting"]), "{pool}");
        assert_eq!(pool["unheld"], ledger["leaked"], "{pool}");
    }
}

fn names(list: &Value) -> BTreeSet<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}
