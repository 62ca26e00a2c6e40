//! Reaching a node: addresses, TLS and credentials. The console and the client share it.

pub mod address;
mod credentials;
pub mod target;
mod tls;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::{Instant, timeout_at};

pub use credentials::{Credentials, Password};
pub use tls::{TlsOptions, explain_tls};

#[derive(Clone, Debug)]
pub struct ConnectOptions {
    /// `host:port`, `[v6]:port` or the path of a Unix socket.
    pub seeds: Vec<String>,
    pub user: Option<String>,
    pub password: Password,
    /// For the seeds, where they are Sentinels with a password of their own.
    pub sentinel: Option<Credentials>,
    /// Where keys are written. Sampling looks at every database.
    pub database: u32,
    pub tls: Option<TlsOptions>,
    /// From an announced address, or only its host, to the one that can be reached from here.
    pub map: HashMap<String, String>,
    pub timeout: Duration,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self {
            seeds: Vec::new(),
            user: None,
            password: Password::None,
            sentinel: None,
            database: 0,
            tls: None,
            map: HashMap::new(),
            timeout: Duration::from_secs(3),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it did not answer the TLS handshake")]
pub struct SilentHandshake;

pub trait Transport: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Transport for T {}
pub type Stream = Box<dyn Transport>;

/// Opens connections. It sends no command, so that each caller can account for its own.
#[derive(Clone)]
pub struct Dialer {
    options: Arc<ConnectOptions>,
    tls: Option<tls::Tls>,
    credentials: Arc<credentials::Source>,
}

impl Dialer {
    /// Fails if a certificate or key file cannot be used.
    pub fn new(options: ConnectOptions) -> io::Result<Self> {
        let tls = options.tls.as_ref().map(|tls| tls::Tls::new(tls, &options.seeds));
        let credentials = credentials::Source::new(options.user.clone(), options.password.clone());
        Ok(Self {
            tls: tls.transpose()?,
            credentials: Arc::new(credentials),
            options: Arc::new(options),
        })
    }

    pub fn options(&self) -> &ConnectOptions {
        &self.options
    }

    pub async fn dial(&self, announced: &str) -> io::Result<Stream> {
        let started = Instant::now();
        let result = self.open(announced).await;
        let (address, took) = (self.reachable(announced), started.elapsed());
        match &result {
            Ok(_) => tracing::debug!(announced, address, ?took, "connected"),
            Err(error) => tracing::warn!(announced, address, ?took, %error, "could not connect"),
        }
        result
    }

    async fn open(&self, announced: &str) -> io::Result<Stream> {
        let (address, deadline) =
            (self.reachable(announced), Instant::now() + self.options.timeout);
        let Some(host_and_port) = address::split(&address) else {
            return Ok(Box::new(timeout_at(deadline, UnixStream::connect(address)).await??));
        };
        let socket = timeout_at(deadline, TcpStream::connect(host_and_port)).await??;
        socket.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Box::new(socket)) };
        // A certificate names the server, and not the near end of a tunnel.
        let handshake = tls.wrap(address::host(announced), self.is_seed(announced), socket);
        let silent = |_| io::Error::new(io::ErrorKind::TimedOut, SilentHandshake);
        Ok(Box::new(timeout_at(deadline, handshake).await.map_err(silent)??))
    }

    /// What to send with AUTH to a node that holds data, if anything.
    pub async fn credentials(&self) -> io::Result<Option<Credentials>> {
        self.credentials.current().await
    }

    /// The same for an address that may be a Sentinel's.
    pub async fn credentials_at(&self, address: &str) -> io::Result<Option<Credentials>> {
        match &self.options.sentinel {
            Some(credentials) if self.is_seed(address) => Ok(Some(credentials.clone())),
            _ => self.credentials().await,
        }
    }

    /// Call when a server refuses the credentials, so that a password command is run again.
    pub async fn credentials_refused(&self) {
        tracing::warn!("a node refused the credentials");
        self.credentials.expire().await;
    }

    pub fn is_seed(&self, address: &str) -> bool {
        self.options.seeds.iter().any(|seed| seed == address)
    }

    pub fn reachable(&self, announced: &str) -> String {
        let map = &self.options.map;
        let by_host = || {
            let (host, port) = address::split(announced)?;
            Some(address::join(map.get(host)?, port))
        };
        let mapped = map.get(announced).cloned().or_else(by_host);
        mapped.unwrap_or_else(|| announced.to_owned())
    }
}
