//! Builds the library that is loaded into a JVM, with the agent's Java classes inside it.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const NATIVE: &str = "src/runtime/jvm/native";
const CLASSES: &str = "src/runtime/jvm/classes/rediag";
/// The tests set this. A new compiler's new warning must not stop a user's build.
const STRICT: &str = "REDIAG_DENY_C_WARNINGS";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cli")]
    build_agent();
}

#[cfg(feature = "cli")]
fn build_agent() {
    println!("cargo::rerun-if-env-changed={STRICT}");
    println!("cargo::rerun-if-changed={NATIVE}");
    println!("cargo::rerun-if-changed={CLASSES}");
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let library = output.join("agent.so");
    // Only on Linux is a process ever attached to.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system != "linux") {
        return fs::write(library, []).expect("OUT_DIR is writable");
    }
    fs::write(output.join("classes.h"), classes_header()).expect("OUT_DIR is writable");

    // The flags that cc would add are for linking into this crate, which this library is not.
    let compiler = cc::Build::new().get_compiler();
    let mut command = std::process::Command::new(compiler.path());
    if compiler.is_like_clang() {
        command.arg(format!("--target={}", env::var("TARGET").expect("cargo sets TARGET")));
    }
    command.args(["-std=gnu11", "-O1", "-Wall", "-Wextra", "-fvisibility=hidden"]);
    if env::var_os(STRICT).is_some() {
        command.arg("-Werror");
    }
    command.args(["-shared", "-fPIC", "-ffreestanding", "-fno-stack-protector", "-nostdlib", "-s"]);
    command.arg("-Wl,-z,defs,-z,noexecstack,--hash-style=both");
    command.arg("-I").arg(&output).arg(Path::new(NATIVE).join("agent.c")).arg("-o").arg(library);
    assert!(command.status().is_ok_and(|status| status.success()), "failed: {command:?}");
}

fn classes_header() -> String {
    let entries = fs::read_dir(CLASSES).expect("the classes are checked in");
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let mut header =
        String::from("static const struct { const void *bytes; int size; } CLASSES[] = {\n");
    for path in &paths {
        let bytes = fs::read(path).expect("the classes are readable");
        let list = bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(",");
        let _ = writeln!(header, "{{(const unsigned char[]){{{list}}}, {}}},", bytes.len());
    }
    let place = |name| paths.iter().position(|path| path.ends_with(name)).expect(name);
    let (count, agent, vm) = (paths.len(), place("Agent.class"), place("Vm.class"));
    format!(
        "{header}}};\nenum {{ CLASS_COUNT = {count}, AGENT_CLASS = {agent}, VM_CLASS = {vm} }};\n"
    )
}
