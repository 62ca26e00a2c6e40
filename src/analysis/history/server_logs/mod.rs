//! The events of servers' own logs, gathered into episodes and put on the timeline.

pub mod wording;

use super::timeline::{EventKind, Timeline};
use crate::evidence::server_logs::{Burst, Event, Series, ServerLog};

/// One attempt at a full sync can take many minutes, and the next is still the same trouble.
const EPISODE_GAP_MS: i64 = 3_600_000;
/// Of each series, the latest.
const MOST_EPISODES: usize = 20;
/// A longer episode takes one line of the timeline.
const MOST_LINES_FOR_EPISODE: usize = 3;

/// The bursts, split wherever an hour passed without one.
pub fn episodes(series: &Series) -> impl Iterator<Item = &[Burst]> {
    let is_same = |one: &Burst, next: &Burst| next.first.0 - one.last.0 <= EPISODE_GAP_MS;
    series.bursts.chunk_by(is_same).rev().take(MOST_EPISODES)
}

pub fn add_to_timeline(log: &ServerLog, timeline: &mut Timeline) {
    for series in log.series.iter().filter(|series| !is_routine(series.kind)) {
        for episode in episodes(series) {
            let is_long = episode.len() > MOST_LINES_FOR_EPISODE;
            for bursts in episode.chunks(if is_long { episode.len() } else { 1 }) {
                let text = format!("{}: {}", log.source, wording::sentence(series, bursts));
                timeline.add(bursts[0].first, EventKind::Node, text);
            }
        }
    }
}

/// A healthy server logs these all day.
fn is_routine(kind: Event) -> bool {
    matches!(kind, Event::Forked | Event::Saved | Event::Rewritten | Event::OvercommitOff)
}
