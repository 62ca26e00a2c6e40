//! What is news in the findings, from one assessment to the next.

use std::collections::HashMap;

use serde::Serialize;

use crate::analysis::diagnosis::{Ranked, Status};
use crate::analysis::playbook::outcome::Severity;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Change {
    Began,
    Worsened,
    Ended,
    /// The evidence has stopped coming, so it may or may not go on.
    OutOfSight,
}

/// A playbook, its topic, and the application. Forty processes with one fault are one piece of news.
type Story = (String, Option<String>, Option<String>);

#[derive(Default)]
pub struct Changes {
    /// What has been said to begin and not yet to end, as it last stood.
    open: HashMap<Story, Told>,
}

struct Told {
    severity: Severity,
    is_in_sight: bool,
}

impl Changes {
    pub fn in_findings<'a>(&mut self, mut findings: Vec<Ranked<'a>>) -> Vec<(Change, Ranked<'a>)> {
        findings.retain(|ranked| ranked.episode.is_an_incident());
        // Of one story, what goes on speaks before what is over.
        findings.sort_by_key(|ranked| ranked.episode.status != Status::Ongoing);
        let (mut news, mut stories) = (Vec::new(), Vec::new());
        for ranked in findings {
            let key = &ranked.episode.finding.key;
            let application = ranked.application().map(str::to_owned);
            let story = (key.playbook.clone(), key.topic.clone(), application);
            if !stories.contains(&story) {
                stories.push(story.clone());
                news.extend(self.change_in(story, &ranked).map(|change| (change, ranked)));
            }
        }
        self.open.retain(|story, _| stories.contains(story));
        news
    }

    fn change_in(&mut self, story: Story, ranked: &Ranked) -> Option<Change> {
        let (status, mut severity) = (ranked.episode.status, ranked.episode.finding.severity);
        let told = self.open.remove(&story);
        let change = match (status, &told) {
            (Status::Ended, _) => return told.map(|_| Change::Ended),
            (Status::OutOfSight, None) => return None,
            (Status::OutOfSight, Some(told)) => told.is_in_sight.then_some(Change::OutOfSight),
            (Status::Ongoing, Some(told)) if told.is_in_sight => {
                (severity > told.severity).then_some(Change::Worsened)
            }
            (Status::Ongoing, _) => Some(Change::Began),
        };
        severity = told.map_or(severity, |told| told.severity.max(severity));
        self.open.insert(story, Told { severity, is_in_sight: status == Status::Ongoing });
        change
    }
}
