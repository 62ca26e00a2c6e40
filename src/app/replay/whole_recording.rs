//! Diagnosing a whole recording, or a span of it, in one pass.

use std::sync::mpsc;

use super::excerpts::{self, AFTER_AN_EVENT, BEFORE_AN_EVENT, Span, Thoroughness};
use super::input::{LEAD_IN, ReplayInput};
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::WINDOW;
use crate::analysis::playbook::PlaybookSet;
use crate::base::clock::Timestamp;
use crate::base::text::counted;
use crate::evidence::recording::{Damage, Recording};
use crate::evidence::{Evidence, Mark, Record};

/// In a long recording only one round in every few is assessed, besides those near an end or near
/// an event that was seen live.
const ROUNDS_ASSESSED: i64 = 120;
const RECORDS_IN_BATCH: usize = 64;

enum Batch {
    Records(Vec<Record>),
    /// The next records lead in to an excerpt that begins then.
    SkipTowards(Timestamp),
}

/// Each record passes through `prepare`, on a thread of its own, which can end the pass early.
pub fn diagnose_recording(
    input: &ReplayInput,
    playbook_set: PlaybookSet,
    (from, to): (Timestamp, Timestamp),
    thoroughness: Thoroughness,
    prepare: impl FnMut(Record) -> Option<Record> + Send,
) -> Diagnosis {
    let mut diagnosis = Diagnosis::new(playbook_set);
    let events = input.recording.as_ref().map_or(&[][..], Recording::eventful_times);
    let is_near = |at: Timestamp| {
        let next = events.get(events.partition_point(|&event| event < at - AFTER_AN_EVENT));
        at <= from + BEFORE_AN_EVENT || at + BEFORE_AN_EVENT >= next.map_or(to, |&it| it.min(to))
    };
    let excerpts = excerpts::of((from, to), events, thoroughness);
    let mut has_begun = from <= input.span().0;
    let mut assessed_from = from;
    let damage = std::thread::scope(|scope| {
        let (batches, received) = mpsc::sync_channel(4);
        let reader = scope.spawn(move || read(input, &excerpts, prepare, &batches));
        for batch in received {
            let records = match batch {
                Batch::Records(records) => records,
                Batch::SkipTowards(start) => {
                    diagnosis.history_mut().pass_over(start - LEAD_IN);
                    assessed_from = start;
                    continue;
                }
            };
            for record in records {
                if !has_begun && record.at >= from {
                    diagnosis.forget_before(from);
                    has_begun = true;
                }
                let round = diagnosis.history.round_of(record.at);
                let is_wanted = round % stride(&diagnosis, (from, to)) == 0 || is_near(record.at);
                diagnosis.is_skimming =
                    !(has_begun && is_wanted) || assessed_from > from && record.at < assessed_from;
                diagnosis.ingest(record);
            }
        }
        reader.join().unwrap_or_default()
    });
    for notice in notices(damage) {
        let evidence = Evidence::Mark(Mark::Notice(notice));
        diagnosis.ingest(Record { at: diagnosis.history.now, evidence });
    }
    diagnosis.is_skimming = false;
    diagnosis.finish();
    diagnosis
}

fn read(
    input: &ReplayInput,
    excerpts: &[Span],
    mut prepare: impl FnMut(Record) -> Option<Record>,
    batches: &mpsc::SyncSender<Batch>,
) -> Damage {
    let mut cursor = input.cursor_for(excerpts[0].0);
    for &(start, end) in excerpts {
        if cursor.skip_towards(input, start) {
            let _ = batches.send(Batch::SkipTowards(start));
        }
        let mut records =
            std::iter::from_fn(|| cursor.next(input, end)).map_while(&mut prepare).peekable();
        while records.peek().is_some() {
            let _ = batches.send(Batch::Records(records.by_ref().take(RECORDS_IN_BATCH).collect()));
        }
    }
    cursor.damage()
}

/// Rates cover a window, so assessments less than a window apart pass over nothing.
fn stride(diagnosis: &Diagnosis, (from, to): Span) -> i64 {
    let round_of = |at| diagnosis.history.round_of(at);
    let longest = (round_of(from + WINDOW) - round_of(from) - 1).max(1);
    ((round_of(to) - round_of(from)) / ROUNDS_ASSESSED).clamp(1, longest)
}

fn notices(Damage { frames, records }: Damage) -> impl Iterator<Item = String> {
    let places = counted(frames as usize, "place");
    let damaged = format!("The recording is damaged in {places}; what was there is left out");
    let unknown =
        format!("Left out {} that only a newer rediag reads", counted(records as usize, "record"));
    [(frames > 0).then_some(damaged), (records > 0).then_some(unknown)].into_iter().flatten()
}
