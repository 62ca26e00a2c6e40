//! Library versions from the names of a JVM's open jars, which needs no attach.

use std::io::{Read, Seek, SeekFrom};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;

use super::launcher;
use crate::evidence::process::Library;
use crate::runtime::process::Process;

/// A jar's list of contents is at its end.
const TAIL: u64 = 4 << 20;

static JAR_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = "jedis|commons-pool2|lettuce-core|spring-data-redis|spring-boot|redisson";
    Regex::new(&format!(r"(?-u)/({names})-(\d[\w.-]*?)\.jar")).expect("the pattern is valid")
});

pub fn libraries(process: &Process) -> Vec<Library> {
    let open = process.descriptors().unwrap_or_default();
    let mut names = open.iter().map(|path| path.display()).join("\n").into_bytes();
    names.extend(main_jar_contents(process).unwrap_or_default());
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let found = JAR_NAME.captures_iter(&names).map(|jar| (text(&jar[1]), text(&jar[2])));
    // With two versions on the class path, only the agent can tell which one is in use.
    let library = |(name, versions): (String, Vec<String>)| Library {
        name,
        version: versions.into_iter().all_equal_value().ok(),
    };
    found.into_group_map().into_iter().sorted().map(library).collect()
}

/// A Spring Boot jar holds its libraries as jars.
fn main_jar_contents(process: &Process) -> Option<Vec<u8>> {
    let main =
        launcher::main(process).filter(|main| main.ends_with(".jar") || main.ends_with(".war"))?;
    let folder = std::fs::read_link(format!("/proc/{}/cwd", process.pid)).ok()?;
    let mut jar = process.open_file(folder.join(main).to_str()?).ok()?;
    jar.seek(SeekFrom::Start(jar.metadata().ok()?.len().saturating_sub(TAIL))).ok()?;
    let mut tail = Vec::new();
    jar.take(TAIL).read_to_end(&mut tail).ok()?;
    Some(tail)
}
