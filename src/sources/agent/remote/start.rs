//! Getting an agent to run on a host, by sending rediag there if need be. `start.sh` is the other
//! side.

use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::pipe::{Failure, Pipe};

const SCRIPT: &str = include_str!("start.sh");
const CHUNK_BYTES: usize = 64 << 10;
/// For each step, and for each chunk of the copy.
const PATIENCE: Duration = Duration::from_secs(20);
const NO_ANSWER: &str = "it has not answered for 20 s";

#[derive(PartialEq)]
pub enum Progress {
    WantsCopy,
    Ready,
}

pub async fn greet(pipe: &mut Pipe) -> Result<Progress, Failure> {
    let bytes = own_binary().and_then(|file| file.metadata()).map_or(0, |it| it.len());
    let script = format!("system='{}' bytes={bytes}\n{SCRIPT}", own_system());
    // A command that has already ended says why.
    let _ = timeout(PATIENCE, pipe.input.write_all(script.as_bytes())).await;
    progress(pipe).await
}

pub async fn send_copy(pipe: &mut Pipe) -> Result<(), Failure> {
    let unreadable = |error| Failure::Lasting(format!("rediag cannot read its own file: {error}"));
    let mut binary = own_binary().map_err(unreadable)?;
    let mut chunk = vec![0; CHUNK_BYTES];
    while let length @ 1.. = binary.read(&mut chunk).map_err(unreadable)? {
        match timeout(PATIENCE, pipe.input.write_all(&chunk[..length])).await {
            Ok(Ok(())) => {}
            Ok(Err(_)) => break,
            Err(_) => return Err(Failure::Passing("it stopped taking the copy of rediag".into())),
        }
    }
    progress(pipe).await.map(drop)
}

/// Other lines, such as a login banner, are passed over.
async fn progress(pipe: &mut Pipe) -> Result<Progress, Failure> {
    let listen = async {
        while let Some(line) = pipe.output.line().await {
            let line = String::from_utf8_lossy(&line);
            let Some(words) = line.trim_end().strip_prefix("rediag-start ") else { continue };
            match words.split_once(' ').unwrap_or((words, "")) {
                ("send", _) => return Ok(Progress::WantsCopy),
                ("ready", _) => return Ok(Progress::Ready),
                (_, reason) => return Err(Failure::Lasting(reason.to_owned())),
            }
        }
        Err(pipe.why_it_ended().await)
    };
    timeout(PATIENCE, listen).await.unwrap_or_else(|_| Err(Failure::Passing(NO_ANSWER.into())))
}

/// On Linux it is the file that runs, even if that has since been replaced or removed.
fn own_binary() -> io::Result<File> {
    File::open("/proc/self/exe").or_else(|_| File::open(std::env::current_exe()?))
}

/// As `uname -sm` prints it.
fn own_system() -> String {
    let names = rustix::system::uname();
    format!("{} {}", names.sysname().to_string_lossy(), names.machine().to_string_lossy())
}
