//! Which parts of a recording are read, where all of it would take too long.

use std::time::Duration;

use super::input::LEAD_IN;
use crate::base::clock::Timestamp;

/// A finding is declared over some seconds after it was last seen.
pub const BEFORE_AN_EVENT: Duration = Duration::from_secs(13);
pub const AFTER_AN_EVENT: Duration = Duration::from_secs(2);
const LONGEST_READ_WHOLE: Duration = Duration::from_secs(2 * 3600);
/// These give the charts their shape, and show what went on for hours with no event.
const REGULAR_EXCERPTS: u32 = 24;
const MOST_EVENTS_AT_A_GLANCE: usize = 20;

pub type Span = (Timestamp, Timestamp);

#[derive(Clone, Copy, PartialEq)]
pub enum Thoroughness {
    Report,
    /// Only around the last few events, which is enough to say what a recording is about.
    Glance,
}

/// In order, and so far apart that each needs a lead-in of its own.
pub fn of((from, to): Span, events: &[Timestamp], thoroughness: Thoroughness) -> Vec<Span> {
    let length = Duration::from_secs_f64(to.seconds_since(from).max(0.0));
    let mut moments: Vec<_> =
        events.iter().copied().filter(|at| (from..=to).contains(at)).collect();
    match thoroughness {
        Thoroughness::Report if length <= LONGEST_READ_WHOLE => return vec![(from, to)],
        Thoroughness::Report => {
            moments.extend((1..REGULAR_EXCERPTS).map(|it| from + length * it / REGULAR_EXCERPTS));
        }
        Thoroughness::Glance => {
            moments.drain(..moments.len().saturating_sub(MOST_EVENTS_AT_A_GLANCE));
        }
    }
    moments.extend([from + BEFORE_AN_EVENT, to]);
    moments.sort();
    let mut excerpts: Vec<Span> = Vec::new();
    for moment in moments {
        let (start, end) =
            ((moment - BEFORE_AN_EVENT).max(from), (moment + AFTER_AN_EVENT).min(to));
        match excerpts.last_mut() {
            Some((_, last_end)) if start <= *last_end + 2 * LEAD_IN => *last_end = end,
            _ => excerpts.push((start, end)),
        }
    }
    excerpts
}
