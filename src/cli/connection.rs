//! The flags that say where the servers are and how to log in. They are redis-cli's.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::exit::usage;
use crate::connect::target::{self, DEFAULT_PORT, Target};
use crate::connect::{ConnectOptions, Password, TlsOptions, address};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// HOST:PORT (several with commas between), a redis:// rediss:// valkey:// valkeys:// or
    /// unix:// URL, or a socket's path [default: 127.0.0.1:6379]
    #[arg(help_heading = None::<&str>, conflicts_with_all = ["host", "socket", "url"])]
    target: Option<String>,
    /// The server's host
    #[arg(short = 'h')]
    host: Option<String>,
    /// The server's port
    #[arg(short = 'p', value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The server's Unix socket
    #[arg(short = 's')]
    socket: Option<PathBuf>,
    /// The server's URL
    #[arg(short = 'u')]
    url: Option<String>,
    /// The password; REDISCLI_AUTH or VALKEYCLI_AUTH keeps it out of `ps`
    #[arg(short = 'a', long = "pass", allow_hyphen_values = true)]
    password: Option<String>,
    /// The ACL user
    #[arg(long)]
    user: Option<String>,
    /// Prompt for the password
    #[arg(long)]
    askpass: bool,
    /// A command that prints the password; it is run again when the password is refused
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["password", "askpass"])]
    password_command: Option<String>,
    /// Use TLS
    #[arg(long)]
    tls: bool,
    /// The name to ask for, and to expect, in TLS
    #[arg(long, value_name = "HOST")]
    sni: Option<String>,
    /// The CA to trust, in place of the system's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// The client's certificate
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The client's private key [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Do not verify the servers' certificates
    #[arg(long)]
    insecure: bool,
    /// Seconds to wait for a connection
    #[arg(short = 't', value_name = "SECONDS", default_value = "3", value_parser = duration)]
    timeout: Duration,
    /// Reach an announced address, or host, at another; may be repeated
    #[arg(long, value_name = "ANNOUNCED=REACHABLE", value_parser = mapping)]
    map: Vec<(String, String)>,
    #[arg(short = 'c', hide = true)]
    cluster_mode: bool,
    #[arg(long, hide = true)]
    no_auth_warning: bool,
}

impl ConnectionArgs {
    pub fn names_a_server(&self) -> bool {
        self.target.is_some()
            || self.host.is_some()
            || self.port.is_some()
            || self.socket.is_some()
            || self.url.is_some()
    }

    pub fn options(self) -> Result<ConnectOptions> {
        let target = self.target()?;
        let password =
            match (self.password_command, self.password.map(Into::into).or(target.password)) {
                (Some(command), _) => Password::Command(command),
                _ if self.askpass => {
                    let typed = rpassword::prompt_password("Password: ")
                        .context("--askpass needs a terminal");
                    Password::Fixed(typed.map_err(usage)?.into())
                }
                (None, Some(password)) => Password::Fixed(password),
                (None, None) => {
                    let variables =
                        ["VALKEYCLI_AUTH", "REDISCLI_AUTH"].map(|name| std::env::var(name).ok());
                    let set = variables.into_iter().flatten().find(|password| !password.is_empty());
                    set.map_or(Password::None, |password| Password::Fixed(password.into()))
                }
            };
        // Whoever names a certificate does not mean the password to go out in the clear.
        let wants_tls = self.tls
            || target.tls
            || self.cacert.is_some()
            || self.cert.is_some()
            || self.sni.is_some();
        let tls = wants_tls.then(|| TlsOptions {
            ca_file: self.cacert,
            identity: self.cert.map(|cert| (cert.clone(), self.key.unwrap_or(cert))),
            server_name: self.sni,
            insecure: self.insecure,
        });
        let timeout =
            if self.timeout.is_zero() { ConnectOptions::default().timeout } else { self.timeout };
        let (seeds, user, map) =
            (target.seeds, self.user.or(target.user), self.map.into_iter().collect());
        Ok(ConnectOptions { seeds, user, password, tls, map, timeout })
    }

    fn target(&self) -> Result<Target> {
        if let Some(socket) = &self.socket {
            let seeds = vec![std::path::absolute(socket)?.display().to_string()];
            return Ok(Target { seeds, ..Target::default() });
        }
        let host = self.host.as_deref().unwrap_or("127.0.0.1");
        let text = self.target.as_deref().or(self.url.as_deref()).unwrap_or(host);
        let mut target = target::parse(text).map_err(usage)?;
        for seed in &mut target.seeds {
            if let Some(((host, DEFAULT_PORT), port)) = address::split(seed).zip(self.port) {
                *seed = address::join(host, port);
            }
        }
        Ok(target)
    }
}

/// A bare number is seconds, as in redis-cli.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let span = seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or("write it like 5s, 500ms or 2m")?;
    if span > Duration::from_hours(24 * 365) {
        Err("that is over a year".to_owned())
    } else {
        Ok(span)
    }
}

fn mapping(text: &str) -> Result<(String, String), String> {
    let (announced, reachable) = text.split_once('=').ok_or("write it as ANNOUNCED=REACHABLE")?;
    let is_host =
        |text: &str| address::split(text).is_none() || text.parse::<std::net::Ipv6Addr>().is_ok();
    let bare = |host: &str| host.trim_matches(['[', ']']).to_owned();
    let whole =
        |text| target::parse_address(text).map_err(|_| format!("`{text}` is not an address"));
    match (is_host(announced), is_host(reachable) && !reachable.contains('/')) {
        (true, true) => Ok((bare(announced), bare(reachable))),
        (false, false) => Ok((whole(announced)?, whole(reachable)?)),
        _ => Err("give a port on both sides, or on neither".to_owned()),
    }
}
