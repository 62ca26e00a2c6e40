//! What all of a client's connections share, and how one is opened.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use secrecy::ExposeSecret;
use tokio::sync::{Notify, oneshot};

use super::command::{Batch, Command};
use super::connection::Connection;
use super::error::{Error, ErrorKind};
use super::reply::Reply;
use crate::base::connect::{Credentials, Dialer, Password, explain_tls};

/// A value can have 512 MB.
pub const DEFAULT_REPLY_LIMIT: usize = 1 << 30;

/// Accounts for a client's traffic. An application's client has none.
pub trait Inspector: Send + Sync {
    /// Sees each batch just before it is written, and may refuse it.
    fn admit(&self, address: &str, batch: &Batch) -> Result<(), Error>;
    fn note_received(&self, address: &str, bytes: usize);
}

pub struct Link {
    pub dialer: Dialer,
    pub seeds: Vec<String>,
    pub reply_limit: usize,
    pub sentinel_service: Option<String>,
    pub name: Option<String>,
    /// Each refusal lands in the ACL log, so one is enough.
    name_was_refused: AtomicBool,
    pub inspector: Option<Box<dyn Inspector>>,
    /// Notified by whoever has reason to think that slots have moved.
    pub(super) doubt: Notify,
}

impl Link {
    pub fn new(dialer: Dialer) -> Self {
        Self {
            seeds: dialer.options().seeds.clone(),
            dialer,
            reply_limit: DEFAULT_REPLY_LIMIT,
            sentinel_service: None,
            name: None,
            name_was_refused: AtomicBool::new(false),
            inspector: None,
            doubt: Notify::new(),
        }
    }

    pub fn time_limit(&self) -> Duration {
        self.dialer.options().timeout
    }

    pub(super) fn inspect(&self, address: &str, batch: &Batch) -> Result<(), Error> {
        self.inspector.as_ref().map_or(Ok(()), |inspector| inspector.admit(address, batch))
    }

    /// No caller's command has been sent when this fails.
    pub(super) async fn open(&self, address: &str) -> Result<Connection, Error> {
        let mut opened = self.dial_and_greet(address).await;
        let uses_tokens = matches!(self.dialer.options().password, Password::Command(_));
        if uses_tokens && opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::Denied) {
            // The token may only have expired, which no caller needs to hear of.
            opened = self.dial_and_greet(address).await;
        }
        opened.map_err(|error| match error.kind() {
            ErrorKind::Denied | ErrorKind::Invalid => error,
            _ => error.as_kind(ErrorKind::Unavailable),
        })
    }

    async fn dial_and_greet(&self, address: &str) -> Result<Connection, Error> {
        let credentials = self.dialer.credentials_at(address).await;
        let credentials = credentials.map_err(|why| Error::new(ErrorKind::Denied, why))?;
        let stream = self.dialer.dial(address).await.map_err(|why| {
            let why = explain_tls(&why).unwrap_or_else(|| why.to_string());
            Error::new(ErrorKind::Unavailable, format_args!("cannot connect: {why}"))
        })?;
        let connection = Connection::new(stream, self.time_limit(), self.reply_limit);
        let mut greeting = Greeting { link: self, address, connection };
        if let Some(credentials) = credentials {
            greeting.authenticate(&credentials).await?;
        }
        if self.dialer.options().database != 0 {
            greeting.select_database().await?;
        }
        if let Some(name) = self.name.as_ref().filter(|_| !self.name_was_refused.load(Relaxed)) {
            let naming = Command::unchecked("CLIENT").arg("SETNAME").arg(name);
            self.name_was_refused.fetch_or(greeting.ask(&naming).await?.is_err(), Relaxed);
        }
        Ok(greeting.connection)
    }
}

struct Greeting<'a> {
    link: &'a Link,
    address: &'a str,
    connection: Connection,
}

impl Greeting<'_> {
    async fn authenticate(&mut self, credentials: &Credentials) -> Result<(), Error> {
        let command = credentials.user.iter().fold(Command::unchecked("AUTH"), Command::arg);
        let Err(error) = self.ask(&command.arg(credentials.password.expose_secret())).await? else {
            return Ok(());
        };
        let text = error.to_string();
        if text.starts_with("ERR max number of clients") {
            return Err(error);
        }
        // Sentinels often run without the password of the servers that they watch.
        if text.contains("without any password configured") || self.is_open_sentinel().await {
            return Ok(());
        }
        self.link.dialer.credentials_refused().await;
        // The server's own words are left out, since an unknown AUTH is quoted with its arguments.
        Err(Error::new(ErrorKind::Denied, "the user name or the password was refused"))
    }

    async fn select_database(&mut self) -> Result<(), Error> {
        let select =
            Command::unchecked("SELECT").arg(self.link.dialer.options().database.to_string());
        match self.ask(&select).await? {
            Err(error) if !self.is_open_sentinel().await => Err(error.as_kind(ErrorKind::Invalid)),
            _ => Ok(()),
        }
    }

    async fn is_open_sentinel(&mut self) -> bool {
        let hello = self.ask(&Command::unchecked("HELLO").arg("2")).await;
        matches!(hello, Ok(Ok(hello)) if hello.field("mode") == Some("sentinel"))
    }

    /// The outer error is the connection's, the inner one the server's.
    async fn ask(&mut self, command: &Command) -> Result<Result<Reply, Error>, Error> {
        let batch = Batch::from(command);
        self.link.inspect(self.address, &batch)?;
        let (answer, mut answered) = oneshot::channel();
        self.connection.enqueue(batch, answer);
        let mut replies = poll_fn(|context| {
            let _ = self.connection.poll_write(context)?;
            let broken = self.connection.poll_read(context);
            match Pin::new(&mut answered).poll(context) {
                Poll::Ready(Ok(replies)) => Poll::Ready(replies),
                _ => broken.map(Err),
            }
        })
        .await?;
        Ok(replies.next_reply())
    }
}
