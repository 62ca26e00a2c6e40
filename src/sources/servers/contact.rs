//! The one connection to a node, and those that replace it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::failure::{self, Subject};
use super::link::{Ledger, Link, LinkError};
use super::stopwatch::Pulse;
use super::{Shared, login};
use crate::evidence::server::{Failure, NodeState};
use crate::evidence::server_output::OWN_CLIENT_NAME;

/// A path that drops every connection must not fill the timeline.
const BETWEEN_NOTICES: Duration = Duration::from_secs(60);

pub struct Contact {
    pub shared: Arc<Shared>,
    pub dialled: String,
    /// The address by which its peers know it.
    pub name: String,
    pub has_answered: bool,
    pub ledger: Ledger,
    pub pulse: Pulse,
    link: Option<Link>,
    naming: Naming,
    /// The last link was closed under us, and nothing has yet said why.
    was_dropped: bool,
    last_notice: Option<Instant>,
}

#[derive(PartialEq)]
enum Naming {
    Due,
    Done,
    /// A denial lands in the node's ACL LOG, so one is enough.
    Refused,
}

impl Contact {
    pub fn new(dialled: String, shared: Arc<Shared>) -> Self {
        Self {
            shared,
            name: dialled.clone(),
            dialled,
            has_answered: false,
            ledger: Ledger::default(),
            pulse: Pulse::default(),
            link: None,
            naming: Naming::Due,
            was_dropped: false,
            last_notice: None,
        }
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { shared: &self.shared, address: &self.dialled, has_answered: self.has_answered }
    }

    pub fn is_open(&self) -> bool {
        self.link.is_some()
    }

    /// Opens one if there is none.
    pub async fn link(&mut self) -> Result<Link, Failure> {
        if let Some(link) = &self.link {
            return Ok(link.clone());
        }
        let opened = self.open().await;
        if opened.is_err() {
            self.pulse.stop();
            self.was_dropped = false;
        }
        Ok(self.link.insert(opened?).clone())
    }

    pub fn close(&mut self) {
        self.shared.links.set(&self.name, None);
        self.pulse.stop();
        self.link = None;
        if self.naming == Naming::Done {
            self.naming = Naming::Due;
        }
    }

    pub fn note_dropped(&mut self) {
        self.was_dropped = self.has_answered;
        self.close();
    }

    /// Call when the node has answered. By its name, the link is left out of lists of clients.
    pub async fn settle(&mut self, link: &Link, may_name: bool) {
        self.has_answered = true;
        let is_news = self.last_notice.is_none_or(|at| at.elapsed() > BETWEEN_NOTICES);
        if std::mem::take(&mut self.was_dropped) && is_news {
            self.last_notice = Some(Instant::now());
            let text = format!("The connection to {} was closed, and has been reopened", self.name);
            self.shared.notice(text).await;
        }
        if self.naming == Naming::Due && may_name {
            self.naming = match link.ask(&["CLIENT", "SETNAME", OWN_CLIENT_NAME]).await {
                Ok(_) => Naming::Done,
                Err(LinkError::Refused(why)) if !failure::is_of_the_command(&why) => Naming::Due,
                Err(_) => Naming::Refused,
            };
        }
    }

    /// Some proxies hang up at any command that they do not pass on. Leaves the link closed.
    pub async fn hangs_up_only_at_info(&mut self) -> Result<bool, Failure> {
        let link = self.link().await?;
        let verdict = match link.ask(&["PING"]).await {
            Ok(_) => Ok(matches!(link.ask(&["INFO"]).await, Err(LinkError::Broken(_)))),
            Err(error) => Err(self.subject().failed(&error)),
        };
        self.close();
        verdict
    }

    async fn open(&self) -> Result<Link, Failure> {
        match login::open(self.subject(), &self.ledger, &self.pulse).await {
            // The seed's tunnel or DNS name may be gone while the node is not.
            Err(failure)
                if failure.state == NodeState::Unreachable && self.name != self.dialled =>
            {
                let announced = Subject { address: &self.name, ..self.subject() };
                login::open(announced, &self.ledger, &self.pulse).await.map_err(|_| failure)
            }
            other => other,
        }
    }
}

impl Drop for Contact {
    fn drop(&mut self) {
        self.close();
    }
}
