//! How the program ends: its statuses, its last sentence, and the signals that ask it to.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

use crate::base::text::printable_lines;
use crate::evidence::redact::without_logins;

const WRONG_USAGE: u8 = 2;
const NOTHING_READ: u8 = 3;

/// Any error that is not a [`usage`] error exits with 3.
pub type Outcome = anyhow::Result<ExitCode>;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub fn usage(message: impl Display) -> anyhow::Error {
    Usage(message.to_string()).into()
}

pub fn status(outcome: Outcome) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        tracing::error!("{error:#}");
        tell(format!("rediag: {error:#}"));
        ExitCode::from(if error.is::<Usage>() { WRONG_USAGE } else { NOTHING_READ })
    })
}

/// A line for the user, on standard error. The terminal may be gone, which is no reason to panic.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable_lines(&without_logins(&message.to_string())));
}

/// To standard output. A reader that has had enough, such as `head`, is not an error.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Catches Ctrl-C, `kill` and a dropped SSH session from now on, and completes at the first.
/// Under `nohup` a dropped session is no interruption.
pub fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let hang_up = (!is_under_nohup()).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(()) = async { hang_up?.recv().await } => {}
        }
    })
}

/// `nohup` starts a program with the signal ignored, which catching it would undo.
fn is_under_nohup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut present) == 0
            && present.sa_sigaction == libc::SIG_IGN
    }
}
