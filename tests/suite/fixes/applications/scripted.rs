//! A report on applications that are only described, so that no JVM is started for each version.

use std::fs;

use serde_json::{Value, json};

use crate::support::java;
use crate::support::program::run;

const CLIENT_LIBRARIES: [&str; 6] =
    ["jedis", "commons-pool2", "lettuce-core", "redisson", "spring-data-redis", "spring-boot"];

/// What an agent says of one process.
#[derive(Clone)]
pub struct Scripted {
    messages: Vec<Value>,
}

impl Scripted {
    pub fn new(name: &str, runtime: &str) -> Self {
        let hello =
            json!({"type": "hello", "protocol": 1, "pid": 4242, "name": name, "runtime": runtime});
        Self { messages: vec![hello] }
    }

    /// A JVM with the libraries of a module of `tests/apps`, after which it is named.
    pub fn on(module: &str) -> Self {
        Self::without(module, &[])
    }

    /// The same, where some of those libraries are not in use.
    pub fn without(module: &str, unused: &[&str]) -> Self {
        let classpath = java::classpath(module);
        let mut libraries = Vec::new();
        for name in CLIENT_LIBRARIES.into_iter().filter(|name| !unused.contains(name)) {
            // A jar is at ARTIFACT/VERSION/ in Maven's repository.
            if let Some((_, rest)) = classpath.split_once(&format!("/{name}/")) {
                libraries.push(json!({"name": name, "version": rest.split('/').next()}));
            }
        }
        Self::new(module, "JVM 17").saying(json!({"type": "libraries", "libraries": libraries}))
    }

    pub fn saying(mut self, message: Value) -> Self {
        self.messages.push(message);
        self
    }

    /// `arguments` has the target, and anything else for `rediag check`.
    pub fn report(&self, arguments: &[&str]) -> Value {
        report_on(std::slice::from_ref(self), arguments)
    }
}

pub fn report_on(processes: &[Scripted], arguments: &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let start = ["check", "--format", "json", "--for", "3s"];
    let mut words: Vec<String> = start.iter().chain(arguments).map(|&word| word.into()).collect();
    for (number, process) in processes.iter().enumerate() {
        let file = folder.path().join(number.to_string());
        let lines: Vec<String> = process.messages.iter().map(Value::to_string).collect();
        fs::write(&file, lines.join("\n") + "\n").unwrap();
        words.extend(["--agent".to_owned(), format!("cat {} -", file.display())]);
    }
    run(&words).json()
}

/// The report with only the findings about one application.
pub fn about(report: &Value, application: &str) -> Value {
    let findings = report["findings"].as_array().unwrap().iter();
    let own: Vec<_> = findings.filter(|finding| finding["application"] == application).collect();
    json!({"findings": own})
}
