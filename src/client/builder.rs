//! The client's settings.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::error::{Error, ErrorKind};
use super::handle::Client;
use super::link::{DEFAULT_REPLY_LIMIT, Link};
use crate::base::connect::target::{self, Target};
use crate::base::connect::{ConnectOptions, Credentials, Dialer, Password, TlsOptions};

/// Longer limits would overflow the clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(86_400);

/// Made by [`Client::builder`]. A setting that cannot be used is reported by [`Self::connect`].
///
/// ```no_run
/// # async fn example() -> Result<(), rediag::client::Error> {
/// let client = rediag::client::Client::builder("cache-1:6379,cache-2:6379")
///     .user("pricing")
///     .password_command("cat /run/secrets/cache")
///     .ca_file("/etc/cache/ca.pem")
///     .timeout(std::time::Duration::from_millis(500))
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Builder {
    options: ConnectOptions,
    reply_limit: usize,
    sentinel_service: Option<String>,
    name: Option<String>,
    problem: Option<Error>,
}

impl Client {
    /// Connects with the default settings. See [`Self::builder`] for the target.
    pub async fn connect(target: &str) -> Result<Self, Error> {
        Self::builder(target).connect().await
    }

    /// The target is `host:port`, several of those with commas between, the path of a Unix socket,
    /// or a `redis://`, `rediss://`, `valkey://`, `valkeys://` or `unix://` URL.
    pub fn builder(target: &str) -> Builder {
        Builder::new(target)
    }
}

impl Builder {
    fn new(target: &str) -> Self {
        let (target, problem) = match target::parse(target) {
            Ok(target) => (target, None),
            Err(why) => (Target::default(), Some(invalid(why))),
        };
        let options = ConnectOptions {
            seeds: target.seeds,
            user: target.user,
            password: target.password.map_or(Password::None, Password::Fixed),
            database: target.database,
            tls: target.tls.then(TlsOptions::default),
            ..ConnectOptions::default()
        };
        Self {
            options,
            reply_limit: DEFAULT_REPLY_LIMIT,
            sentinel_service: None,
            name: None,
            problem,
        }
    }

    /// The ACL user.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.options.user = Some(user.into());
        self
    }

    /// The password, in place of any in the URL.
    pub fn password(mut self, password: impl Into<String>) -> Self {
        self.options.password = Password::Fixed(password.into().into());
        self
    }

    /// A shell command that prints the password. It runs again when a server refuses the last
    /// one, which suits tokens that expire.
    pub fn password_command(mut self, command: impl Into<String>) -> Self {
        self.options.password = Password::Command(command.into());
        self
    }

    /// Uses TLS and trusts the system's roots, as a `rediss://` target does.
    pub fn tls(self) -> Self {
        self.with_tls(|_| {})
    }

    /// Uses TLS and trusts only the certificates in this PEM file.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        self.with_tls(|tls| tls.ca_file = Some(path.into()))
    }

    /// Uses TLS and presents this certificate. Both files are PEM.
    pub fn client_certificate(
        self,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.with_tls(|tls| tls.identity = Some((certificate.into(), key.into())))
    }

    /// Uses TLS and expects this name in the servers' certificates.
    pub fn server_name(self, name: impl Into<String>) -> Self {
        self.with_tls(|tls| tls.server_name = Some(name.into()))
    }

    /// Uses TLS and accepts any certificate, so anyone on the path can read the traffic.
    pub fn insecure(self) -> Self {
        self.with_tls(|tls| tls.insecure = true)
    }

    /// Connects to `reachable` wherever a node announces `announced`, as behind NAT or a tunnel.
    /// Give two `host:port`s, or two hosts to keep the ports.
    pub fn map_address(
        mut self,
        announced: impl Into<String>,
        reachable: impl Into<String>,
    ) -> Self {
        self.options.map.insert(announced.into(), reachable.into());
        self
    }

    /// The service to follow, when the target is a Sentinel that watches several.
    pub fn sentinel_service(mut self, name: impl Into<String>) -> Self {
        self.sentinel_service = Some(name.into());
        self
    }

    /// The user and password of the Sentinels in the target, where they are not the servers'.
    pub fn sentinel_login(mut self, user: Option<&str>, password: impl Into<String>) -> Self {
        let (user, password) = (user.map(str::to_owned), password.into().into());
        self.options.sentinel = Some(Credentials { user, password });
        self
    }

    /// The name of the connections in `CLIENT LIST`, if the user may set one. It has no spaces.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// How long a call may take, redirects and reconnection included. The default is 3 s.
    pub fn timeout(mut self, limit: Duration) -> Self {
        if limit.is_zero() || limit > LONGEST_TIMEOUT {
            self.problem = Some(invalid("the timeout must be above zero and at most a day"));
        }
        self.options.timeout = limit;
        self
    }

    /// The most bytes that one node may send in answer to one call. The default is 1 GiB.
    pub fn reply_limit(mut self, bytes: usize) -> Self {
        self.reply_limit = bytes;
        self
    }

    /// Learns the topology from the first address that answers. Other nodes are connected when
    /// they are first needed. It must be called within a Tokio runtime, where the client's tasks
    /// then run.
    pub async fn connect(self) -> Result<Client, Error> {
        if let Some(problem) = self.problem {
            return Err(problem);
        }
        let mut link = Link::new(Dialer::new(self.options).map_err(invalid)?);
        link.reply_limit = self.reply_limit;
        link.sentinel_service = self.sentinel_service;
        link.name = self.name;
        Client::over(link).await
    }

    fn with_tls(mut self, change: impl FnOnce(&mut TlsOptions)) -> Self {
        change(self.options.tls.get_or_insert_default());
        self
    }
}

/// Only the addresses, because even a password command can hold a secret.
impl fmt::Debug for Builder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Builder")
            .field("seeds", &self.options.seeds)
            .finish_non_exhaustive()
    }
}

fn invalid(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, why)
}
