//! A target as the user types it: `host:port`, a URL or a socket path.

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::Url;

use super::address;

pub const DEFAULT_PORT: u16 = 6379;

#[derive(Debug, Default)]
pub struct Target {
    pub seeds: Vec<String>,
    pub user: Option<String>,
    pub password: Option<SecretString>,
    pub tls: bool,
    pub database: u32,
}

/// The text is never quoted back, since a mistyped URL may hold a password.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TargetError {
    #[error("the target's scheme is not one of redis, rediss, valkey, valkeys and unix")]
    Scheme,
    #[error("the target URL cannot be read ({0}); percent-encode any / ? # or @ in its password")]
    Url(String),
    #[error("the target is not an address; write HOST:PORT with a port from 1 to 65535, or a URL")]
    Address,
}

/// Several plain addresses may be given with commas between.
pub fn parse(text: &str) -> Result<Target, TargetError> {
    let text = text.trim();
    if text.contains("://") {
        return parse_url(text);
    }
    let seeds = text.split(',').map(|seed| parse_address(seed.trim()));
    Ok(Target { seeds: seeds.collect::<Result<_, _>>()?, ..Target::default() })
}

pub fn parse_address(text: &str) -> Result<String, TargetError> {
    if text.starts_with(['/', '.']) && text.contains('/') {
        return Ok(text.to_owned());
    }
    if text.trim_matches(['[', ']']).parse::<std::net::Ipv6Addr>().is_ok() {
        return Ok(address::join(text, DEFAULT_PORT));
    }
    let is_name = |host: &str| host.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let is_host = |host: &str| is_name(host) || host.parse::<std::net::Ipv6Addr>().is_ok();
    match address::split(text) {
        Some((_, 0)) => Err(TargetError::Address),
        Some(("", port)) => Ok(address::join("127.0.0.1", port)),
        Some((host, port)) if is_host(host) => Ok(address::join(host, port)),
        None if is_name(text) && !text.chars().all(|c| c.is_ascii_digit()) => {
            Ok(address::join(text, DEFAULT_PORT))
        }
        _ => Err(TargetError::Address),
    }
}

fn parse_url(text: &str) -> Result<Target, TargetError> {
    let url = Url::parse(text).map_err(|error| TargetError::Url(error.to_string()))?;
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let seed = match url.scheme() {
        "unix" => decoded(url.path()),
        "redis" | "rediss" | "valkey" | "valkeys" => {
            // An unescaped password spills into these parts, and its start would pass for the host.
            if url[url::Position::BeforePath..].contains('@') {
                return Err(TargetError::Url("an @ follows the host".to_owned()));
            }
            let host = url.host_str().filter(|host| !host.is_empty()).unwrap_or("127.0.0.1");
            address::join(host, url.port().unwrap_or(DEFAULT_PORT))
        }
        _ => return Err(TargetError::Scheme),
    };
    // As in redis-cli, a lone word before the @ is the password.
    let name = Some(decoded(url.username())).filter(|name| !name.is_empty());
    let (user, password) = match url.password() {
        Some(password) => (name, Some(decoded(password))),
        None => (None, name),
    };
    let tls = matches!(url.scheme(), "rediss" | "valkeys");
    let database = database(&url)?;
    Ok(Target { seeds: vec![seed], user, password: password.map(Into::into), tls, database })
}

fn database(url: &Url) -> Result<u32, TargetError> {
    match url.path().trim_matches('/') {
        path if path.is_empty() || url.scheme() == "unix" => Ok(0),
        path => path.parse().map_err(|_| TargetError::Url("its path is no database number".into())),
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn every_form_gives_its_address() {
        for (text, seeds) in [
            ("cache", "cache:6379"),
            (" cache:7000 ", "cache:7000"),
            (":7000", "127.0.0.1:7000"),
            ("a:1, b:2", "a:1 b:2"),
            ("::1", "[::1]:6379"),
            ("[::1]:7000", "[::1]:7000"),
            ("valkeys://[::1]:7000/0", "[::1]:7000"),
            ("redis://cache", "cache:6379"),
            ("unix:///run/redis.sock", "/run/redis.sock"),
            ("/run/redis.sock", "/run/redis.sock"),
        ] {
            assert_eq!(parse(text).unwrap().seeds.join(" "), seeds, "{text}");
        }
    }

    #[test]
    fn credentials_are_decoded() {
        let target = parse("rediss://on%20call:p%40ss%2F@cache:7000").unwrap();
        assert_eq!(target.user.as_deref(), Some("on call"));
        assert_eq!(target.password.unwrap().expose_secret(), "p@ss/");
        assert!(target.tls);
        assert_eq!(
            parse("redis://secret@cache").unwrap().password.unwrap().expose_secret(),
            "secret"
        );
    }

    #[test]
    fn a_bad_target_is_refused_without_being_quoted() {
        for text in [
            "",
            "7000",
            "cache:99999",
            "cache:x",
            "secret@cache:1",
            "http://secret@x",
            "redis://secret/x@cache",
        ] {
            assert!(!parse(text).unwrap_err().to_string().contains("secret"), "{text}");
        }
    }
}
