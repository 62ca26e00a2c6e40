//! Opening a link: connect, authenticate, and give the connection our name.

use secrecy::ExposeSecret;

use super::link::{Ledger, Link, LinkError};
use super::{Shared, failure};
use crate::evidence::server::{Failure, NodeState};
use crate::replies::OWN_CLIENT_NAME;

pub async fn open(
    shared: &Shared,
    address: &str,
    ledger: &Ledger,
    on_open: impl FnOnce(),
) -> Result<Link, Failure> {
    let credentials =
        shared.dialer.credentials().await.map_err(|error| failure::of_credentials(&error))?;
    let stream =
        shared.dialer.dial(address).await.map_err(|error| failure::of_dial(address, &error))?;
    on_open();
    let greeting = async {
        let link = Link::over(stream, shared.gate.clone(), ledger.clone()).await?;
        if let Some(credentials) = &credentials {
            let user = credentials.user.as_deref();
            let words = [Some("AUTH"), user, Some(credentials.password.expose_secret())];
            // ERR says that the node has no password, which redis-cli also lets pass.
            tolerate(link.ask(&words.into_iter().flatten().collect::<Vec<_>>()).await)?;
        }
        if !ledger.is_nameless() {
            tolerate(link.ask(&["CLIENT", "SETNAME", OWN_CLIENT_NAME]).await)?;
        }
        Ok(link)
    };
    let result =
        greeting.await.map_err(|error| failure::of_link(address, &error, ledger.has_calls()));
    if result.as_ref().is_err_and(|failure| failure.state == NodeState::Denied) {
        shared.dialer.credentials_refused().await;
    }
    result
}

fn tolerate<T>(result: Result<T, LinkError>) -> Result<(), LinkError> {
    match result {
        // A busy node keeps the connection, and will answer on it when the script ends.
        Err(LinkError::Refused(refusal))
            if failure::is_permanent(&refusal) || refusal.code() == "BUSY" =>
        {
            Ok(())
        }
        other => other.map(drop),
    }
}
