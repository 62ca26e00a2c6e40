//! Loads the agent into a JVM, and opens a pipe each way.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use anyhow::{Result, bail};
use rustix::fs::{CWD, FileType, Mode, OFlags, mknodat};

use super::attach::{Attachment, TIME_TO_ANSWER};
use crate::runtime::process::folder::PrivateFolder;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));

pub struct Pipes {
    pub requests: File,
    /// It does not block.
    pub replies: File,
}

/// Nothing is left on disk afterwards. The agent's thread ends when the pipes are closed.
pub fn load_agent(jvm: &mut Attachment) -> Result<Pipes> {
    crate::runtime::ensure_tried_on_this_processor("rediag's agent for the JVM")?;
    let process = Arc::clone(&jvm.process);
    let name = format!("librediag-{:08x}.so", crc32fast::hash(LIBRARY));
    // Given the path of an earlier visit, the C library uses the copy that it already has.
    let earlier = process.mapped_file(|path| path.ends_with(&name));
    let earlier = earlier.as_deref().and_then(|path| Some(path.rsplit_once('/')?.0));
    let folder = PrivateFolder::for_code(&process, earlier)?;
    let pipes = process.as_owner(|| place_files(&folder, &name))?;

    let library = format!("{}/{name}", folder.path);
    let reply = jvm.run("load", &[&library, "true", &folder.path], TIME_TO_ANSWER);
    // A frozen JVM may load from that path later, when no other user must be able to have made it.
    if reply.as_ref().is_err_and(|error| error.is::<std::io::Error>()) {
        folder.empty_and_keep();
    }
    let reply = reply?;
    if reply.trim().trim_start_matches("return code: ") != "0" {
        bail!("the JVM said: {}", reply.trim());
    }
    Ok(pipes)
}

fn place_files(folder: &PrivateFolder, name: &str) -> Result<Pipes> {
    let mut library =
        File::options().write(true).create_new(true).mode(0o500).open(folder.file(name))?;
    library.write_all(LIBRARY)?;
    for pipe in ["requests", "replies"] {
        mknodat(CWD, folder.file(pipe), FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
    }
    // Neither way of opening waits for the other end.
    let requests = File::options().read(true).write(true).open(folder.file("requests"))?;
    let flags = OFlags::NONBLOCK.bits() as i32;
    let replies = File::options().read(true).custom_flags(flags).open(folder.file("replies"))?;
    Ok(Pipes { requests, replies })
}
