//! A target as the user types it: `host:port`, a URL or a socket path.

use percent_encoding::percent_decode_str;
use secrecy::SecretString;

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
    #[error("the target URL's path is not a database number")]
    Database,
    #[error("the target is not an address; write HOST:PORT with a port from 1 to 65535, or a URL")]
    Address,
}

/// Several plain addresses may be given with commas between.
pub fn parse(text: &str) -> Result<Target, TargetError> {
    let text = text.trim();
    match text.split_once("://") {
        Some((scheme, rest)) => parse_url(&scheme.to_ascii_lowercase(), rest),
        None => Ok(Target { seeds: parse_addresses(text)?, ..Target::default() }),
    }
}

pub fn parse_address(text: &str) -> Result<String, TargetError> {
    let is_path = text.starts_with(['/', '.']) && text.contains('/');
    if is_path || (text.ends_with(".sock") && !text.contains([':', '@'])) {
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

fn parse_addresses(text: &str) -> Result<Vec<String>, TargetError> {
    text.split(',').map(|seed| parse_address(seed.trim())).collect()
}

/// As redis-cli reads one, which is not as the URL standard does: a password may have `/`, `?` and
/// `#` as they are, and a lone word before the `@` is the password.
fn parse_url(scheme: &str, rest: &str) -> Result<Target, TargetError> {
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let is_only_a_path = scheme == "unix" && rest.starts_with('/');
    let (login, place) = rest.rsplit_once('@').filter(|_| !is_only_a_path).unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or(("", login));
    let place = place.split(['?', '#']).next().unwrap_or_default();
    let (seeds, database) = match (scheme, place.split_once('/').unwrap_or((place, ""))) {
        ("unix", _) if place.is_empty() => return Err(TargetError::Address),
        ("unix", _) => (vec![decoded(place)], ""),
        ("redis" | "rediss" | "valkey" | "valkeys", (hosts, path)) => {
            (parse_addresses(if hosts.is_empty() { "127.0.0.1" } else { hosts })?, path)
        }
        _ => return Err(TargetError::Scheme),
    };
    Ok(Target {
        seeds,
        user: (!user.is_empty()).then(|| decoded(user)),
        password: (!login.is_empty()).then(|| decoded(password).into()),
        tls: matches!(scheme, "rediss" | "valkeys"),
        database: match database.trim_end_matches('/') {
            "" => 0,
            number => number.parse().map_err(|_| TargetError::Database)?,
        },
    })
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
            ("run/redis.sock", "run/redis.sock"),
            ("unix:///run/redis@main/s?db=0", "/run/redis@main/s"),
            ("unix://:secret@/run/redis.sock", "/run/redis.sock"),
            ("REDIS://:secret@a:1,b:2/0", "a:1 b:2"),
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
        for (login, password) in
            [("secret", "secret"), ("me:", ""), (":a/b?c#d@e:f", "a/b?c#d@e:f")]
        {
            let target = parse(&format!("redis://{login}@cache")).unwrap();
            assert_eq!(target.password.unwrap().expose_secret(), password);
            assert_eq!(target.seeds, ["cache:6379"]);
        }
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
            "redis://cache/secret",
            "redis://:secret",
        ] {
            assert!(!parse(text).unwrap_err().to_string().contains("secret"), "{text}");
        }
    }
}
