//! Opening a link: connect and authenticate.

use secrecy::ExposeSecret;

use super::failure::{self, Subject};
use super::link::{Ledger, Link, LinkError};
use super::stopwatch::Pulse;
use crate::base::connect::Credentials;
use crate::evidence::server::Failure;
use crate::evidence::server_output::info::Info;

pub async fn open(node: Subject<'_>, ledger: &Ledger, pulse: &Pulse) -> Result<Link, Failure> {
    let dialer = &node.shared.dialer;
    let credentials = async || {
        pulse.stop();
        dialer.credentials_at(node.address).await.map_err(|error| failure::of_credentials(&error))
    };
    let first = credentials().await?;
    let stream = dialer.dial(node.address).await.map_err(|error| node.not_dialled(&error))?;
    let link = Link::over(stream, node.shared.gate.clone(), ledger.clone(), pulse.clone()).await;
    let link = link.map_err(|error| node.failed(&error))?;
    let mut result = authenticate(&link, first.as_ref(), pulse).await;
    if is_wrong_password(&result) {
        // A token may only have expired, which the user need not hear of.
        dialer.credentials_refused().await;
        let second = credentials().await?;
        if secret(&second) != secret(&first) {
            result = authenticate(&link, second.as_ref(), pulse).await;
        }
    }
    pulse.beat();
    // Sentinels often run without the users of the servers that they watch.
    if is_wrong_password(&result) && dialer.is_seed(node.address) && is_open_sentinel(&link).await {
        return Ok(link);
    }
    result.map(|()| link).map_err(|error| node.failed(&error))
}

async fn authenticate(
    link: &Link,
    credentials: Option<&Credentials>,
    pulse: &Pulse,
) -> Result<(), LinkError> {
    let Some(Credentials { user, password }) = credentials else { return Ok(()) };
    let words = [Some("AUTH"), user.as_deref(), Some(password.expose_secret())];
    pulse.beat();
    match link.ask(&words.into_iter().flatten().collect::<Vec<_>>()).await {
        // The node has no password, which redis-cli also lets pass. If it has, it will say NOAUTH.
        Err(LinkError::Refused(refusal)) if failure::is_of_the_command(&refusal) => Ok(()),
        other => other.map(drop),
    }
}

fn is_wrong_password(result: &Result<(), LinkError>) -> bool {
    matches!(result, Err(LinkError::Refused(refusal)) if refusal.code() == "WRONGPASS")
}

fn secret(credentials: &Option<Credentials>) -> Option<&str> {
    credentials.as_ref().map(|credentials| credentials.password.expose_secret())
}

async fn is_open_sentinel(link: &Link) -> bool {
    let reply = link.ask_for_text(&["INFO", "server"]).await;
    reply.is_ok_and(|reply| Info::parse(reply).mode() == Some("sentinel"))
}
