//! Putting a report in a new file, and saying how to get it off this host.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Format, Report};
use crate::base::clock::Timestamp;

pub struct Exported {
    pub path: PathBuf,
    /// A command to run on the user's own machine.
    pub how_to_fetch: String,
}

/// Writes to the working folder or, if that cannot be written, to the temporary one.
pub fn export(report: &Report, format: Format) -> Result<Exported> {
    let text = report.render(format)?;
    let write_in = |folder: PathBuf| write_new(&folder, format.extension(), &text);
    let path = std::env::current_dir()
        .and_then(write_in)
        .or_else(|error| write_in(std::env::temp_dir()).map_err(|_| error))
        .context("cannot write the report to the working folder or the temporary one")?;
    Ok(Exported { how_to_fetch: how_to_fetch(&path), path })
}

fn write_new(folder: &Path, extension: &str, text: &str) -> std::io::Result<PathBuf> {
    let stem = format!("rediag-{}", Timestamp::now().for_file_name());
    let mut path = folder.join(format!("{stem}.{extension}"));
    for attempt in 2.. {
        match File::options().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                path = folder.join(format!("{stem}-{attempt}.{extension}"));
            }
            opened => {
                opened?
                    .write_all(text.as_bytes())
                    .inspect_err(|_| _ = std::fs::remove_file(&path))?;
                break;
            }
        }
    }
    Ok(path)
}

fn how_to_fetch(path: &Path) -> String {
    let variable = |name| std::env::var(name).ok();
    let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let (system, path) = (rustix::system::uname(), path.to_string_lossy());
    let own_name = system.nodename().to_string_lossy();
    // The client's address and port, then ours.
    let connection = variable("SSH_CONNECTION").unwrap_or_default();
    let (host, port) = match connection.split(' ').collect::<Vec<_>>()[..] {
        [_, _, host, port] => (host, port.parse().unwrap_or(22)),
        _ if variable("KUBERNETES_SERVICE_HOST").is_some() => {
            let name = path.rsplit('/').next().unwrap_or_default();
            return format!("kubectl cp {} {name}", quoted(&format!("{own_name}:{path}")));
        }
        _ => (&*own_name, 22),
    };
    let user = variable("USER").map(|user| user + "@").unwrap_or_default();
    let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    let port = if port == 22 { String::new() } else { format!("-P {port} ") };
    format!("scp {port}{} .", quoted(&format!("{user}{host}:{path}")))
}
