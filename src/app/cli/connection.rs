//! The flags that say where the servers are and how to log in. They are redis-cli's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use secrecy::SecretString;

use super::exit::usage;
use crate::base::connect::target::{self, DEFAULT_PORT, Target};
use crate::base::connect::{ConnectOptions, Credentials, Password, TlsOptions, address};
use crate::evidence::recording::is_recording;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection", args_override_self = true)]
pub struct ConnectionArgs {
    /// HOST:PORT (several with commas between), a redis:// rediss:// valkey:// valkeys:// or
    /// unix:// URL, or a socket's path [default: 127.0.0.1:6379]
    #[arg(help_heading = None::<&str>, conflicts_with_all = ["host", "socket", "url"])]
    target: Option<String>,
    /// The server's host
    #[arg(short = 'h')]
    host: Option<String>,
    /// The server's port
    #[arg(short = 'p')]
    port: Option<u16>,
    /// The server's Unix socket
    #[arg(short = 's')]
    socket: Option<PathBuf>,
    /// The server's URL
    #[arg(short = 'u')]
    url: Option<String>,
    /// The database in which `verify` writes; everything else looks at all of them
    #[arg(short = 'n')]
    database: Option<u32>,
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
    /// The Sentinel's password, if it is not the servers'; or set REDIAG_SENTINEL_AUTH
    #[arg(long, value_name = "PASSWORD", allow_hyphen_values = true)]
    sentinel_pass: Option<String>,
    /// The Sentinel's ACL user, to go with --sentinel-pass
    #[arg(long, value_name = "USER")]
    sentinel_user: Option<String>,
    /// Use TLS
    #[arg(long)]
    tls: bool,
    /// The name to ask for, and to expect, in TLS
    #[arg(long, value_name = "HOST")]
    sni: Option<String>,
    /// The CA to trust, in place of the system's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// A folder of CAs to trust, in place of the system's
    #[arg(long, value_name = "FOLDER")]
    cacertdir: Option<PathBuf>,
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
    #[command(flatten)]
    _ignored: Ignored,
}

/// redis-cli's flags that make no difference here. They are taken so that its command lines work.
#[derive(clap::Args)]
struct Ignored {
    #[arg(short = 'c', short_aliases = ['2', '3', '4', '6', 'e'], hide = true)]
    #[arg(long = "no-auth-warning", aliases = ["raw", "no-raw", "mptcp", "verbose"])]
    switch: bool,
    #[arg(long = "tls-ciphers", aliases = ["tls-ciphersuites", "name", "show-pushes"], hide = true)]
    setting: Option<String>,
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
        let sentinel_password = self.sentinel_pass.clone().or(variable("REDIAG_SENTINEL_AUTH"));
        Ok(ConnectOptions {
            password: self.password(target.password)?,
            tls: self.tls(target.tls),
            seeds: target.seeds,
            user: self.user.or(target.user).or(variable("VALKEYCLI_USER")),
            sentinel: sentinel_password.map(|password| Credentials {
                user: self.sentinel_user,
                password: password.into(),
            }),
            database: self.database.unwrap_or(target.database),
            map: self.map.into_iter().collect(),
            // To redis-cli zero means no limit, but a node that is out of reach must be reported.
            timeout: Some(self.timeout)
                .filter(|limit| !limit.is_zero())
                .unwrap_or(ConnectOptions::default().timeout),
        })
    }

    fn target(&self) -> Result<Target> {
        if let Some(socket) = &self.socket {
            let seeds = vec![std::path::absolute(socket).map_err(usage)?.display().to_string()];
            return Ok(Target { seeds, ..Target::default() });
        }
        if let Some(file) = self.target.as_ref().filter(|it| is_recording(Path::new(it))) {
            return Err(usage(format!(
                "{file} is a recording; give it to `rediag report` or `rediag replay`"
            )));
        }
        let written = self.target.clone().or(self.url.clone());
        let inherited_port = variable("VALKEYCLI_PORT").filter(|_| written.is_none());
        let port = self.port.or_else(|| inherited_port?.parse().ok());
        let text = written.or(self.host.clone()).or(variable("VALKEYCLI_HOST"));
        let mut target = target::parse(text.as_deref().unwrap_or("127.0.0.1")).map_err(usage)?;
        for seed in &mut target.seeds {
            if let Some(((host, DEFAULT_PORT), port)) = address::split(seed).zip(port) {
                *seed = target::parse_address(&address::join(host, port)).map_err(usage)?;
            }
        }
        Ok(target)
    }

    fn password(&self, in_url: Option<SecretString>) -> Result<Password> {
        if let Some(command) = &self.password_command {
            return Ok(Password::Command(command.clone()));
        }
        if self.askpass {
            let typed = rpassword::prompt_password("Password: ");
            let typed = typed.context("--askpass needs a terminal").map_err(usage)?;
            return Ok(Password::Fixed(typed.into()));
        }
        let inherited = variable("VALKEYCLI_AUTH").or(variable("REDISCLI_AUTH"));
        let given = self.password.clone().map(Into::into).or(in_url).or(inherited.map(Into::into));
        Ok(given.map_or(Password::None, Password::Fixed))
    }

    fn tls(&self, is_in_url: bool) -> Option<TlsOptions> {
        // Whoever names a certificate does not mean the password to go out in the clear.
        let names_a_file =
            [&self.cacert, &self.cacertdir, &self.cert].into_iter().any(Option::is_some);
        (self.tls || is_in_url || names_a_file || self.sni.is_some()).then(|| TlsOptions {
            ca_file: self.cacert.clone(),
            ca_folder: self.cacertdir.clone(),
            identity: self.cert.clone().zip(self.key.clone().or(self.cert.clone())),
            server_name: self.sni.clone(),
            insecure: self.insecure,
        })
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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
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
