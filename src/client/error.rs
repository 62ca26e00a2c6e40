//! What can go wrong, sorted by what the caller may do next.

use std::fmt::Display;
use std::sync::Arc;

/// Why a call failed. Its text never holds the password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
}

/// The classes of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The settings or the command cannot be used. Nothing was sent.
    Invalid,
    /// No node could take the command within the time limit. It was not applied.
    Unavailable,
    /// The server refused the password, or the user lacks a permission.
    Denied,
    /// The server answered with an error. The text is the server's own, such as `WRONGTYPE ...`.
    Server,
    /// No reply came within the time limit.
    TimedOut,
    /// The connection broke after the command was sent.
    ConnectionLost,
    /// The reply was malformed, of the wrong type, or over the size limit.
    Protocol,
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// True when the server may have run the command, so that sending it again could run it twice.
    pub fn may_have_been_applied(&self) -> bool {
        matches!(self.kind, ErrorKind::TimedOut | ErrorKind::ConnectionLost | ErrorKind::Protocol)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    pub(super) fn protocol(message: impl Display) -> Self {
        Self::new(ErrorKind::Protocol, message)
    }

    pub(super) fn from_server(line: &[u8]) -> Self {
        let error = Self::new(ErrorKind::Server, String::from_utf8_lossy(line));
        match error.code() {
            "NOAUTH" | "NOPERM" | "WRONGPASS" => error.as_kind(ErrorKind::Denied),
            _ => error,
        }
    }

    pub(super) fn as_kind(&self, kind: ErrorKind) -> Self {
        Self { kind, message: self.message.clone() }
    }

    pub(super) fn at(&self, address: &str) -> Self {
        Self::new(self.kind, format_args!("{address}: {self}"))
    }

    /// The first word of a server's error.
    pub(super) fn code(&self) -> &str {
        self.message.split(' ').next().unwrap_or_default()
    }
}
