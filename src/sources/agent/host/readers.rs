//! The readers that serve one process. Every read passes here, where its consent is checked.

use std::sync::Arc;

use anyhow::Result;

use crate::base::consent::{Consent, Consents};
use crate::evidence::process::Message;
use crate::runtime::RUNTIMES;
use crate::runtime::process::Process;
use crate::runtime::reader::{Offer, Pause, Reader, Topic};

/// A process that has only just started may not have loaded its runtime yet.
const EAGER_LOOKS: u32 = 10;
const ONE_LOOK_IN: u32 = 30;

pub struct Readers {
    /// One place for each runtime, in their order.
    readers: Vec<Option<Box<dyn Reader>>>,
    consents: Consents,
    looks: u32,
}

impl Readers {
    pub fn new(consents: Consents) -> Self {
        Self { readers: RUNTIMES.iter().map(|_| None).collect(), consents, looks: 0 }
    }

    /// Whether any of them is new.
    pub fn allow(&mut self, consents: Consents) -> bool {
        let is_news = !consents.is_subset(&self.consents);
        self.consents.extend(consents);
        is_news
    }

    /// Whether one was found.
    pub fn look_for_more(&mut self, process: &Arc<Process>) -> bool {
        let may_spend = self.looks < EAGER_LOOKS || self.looks.is_multiple_of(ONE_LOOK_IN);
        self.looks += 1;
        let mut has_found = false;
        for (runtime, reader) in RUNTIMES.iter().zip(&mut self.readers) {
            if reader.is_none() && (may_spend || runtime.is_free_to_look_for()) {
                *reader = runtime.open(process);
                has_found |= reader.is_some();
            }
        }
        has_found
    }

    pub fn is_empty(&self) -> bool {
        self.readers.iter().all(Option::is_none)
    }

    pub fn can_read(&self, topic: Topic) -> bool {
        self.allowed_offer(topic).is_some()
    }

    /// None if the topic is not on offer, or not allowed.
    pub fn pause_for(&self, topic: Topic) -> Option<Pause> {
        self.allowed_offer(topic).map(|(_, offer)| offer.pause)
    }

    /// Gives nothing if the topic is not on offer, or not allowed.
    pub fn read(&mut self, topic: Topic) -> Result<Vec<Message>> {
        let Some((place, offer)) = self.allowed_offer(topic) else { return Ok(Vec::new()) };
        let Some(reader) = &mut self.readers[place] else { return Ok(Vec::new()) };
        let mut messages = reader.read(topic)?;
        // The consent to read memory lets no key out. That to sample keys covers their names.
        if offer.consent == Some(Consent::Memory) && !self.consents.contains(&Consent::Scan) {
            messages.iter_mut().for_each(remove_keys);
        }
        Ok(messages)
    }

    fn allowed_offer(&self, topic: Topic) -> Option<(usize, Offer)> {
        for (place, reader) in self.readers.iter().enumerate() {
            for offer in reader.iter().flat_map(|reader| reader.offers()) {
                let is_allowed = offer.consent.is_none_or(|it| self.consents.contains(&it));
                if offer.topic == topic && is_allowed {
                    return Some((place, offer));
                }
            }
        }
        None
    }
}

fn remove_keys(message: &mut Message) {
    let resources = match message {
        Message::Waits(graph) => &mut graph.resources,
        Message::Resources(sample) => &mut sample.resources,
        _ => return,
    };
    for resource in resources {
        resource.key = None;
    }
}
