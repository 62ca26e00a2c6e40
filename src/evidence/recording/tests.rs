use std::io::Write;

use itertools::Itertools;
use tempfile::NamedTempFile;

use super::*;
use crate::base::clock::Timestamp;
use crate::evidence::{Mark, Start};

fn note(second: i64) -> Record {
    let evidence = Evidence::Mark(Mark::Note(format!("note {second:03}")));
    Record { at: Timestamp(second * 1000), evidence }
}

/// One record to a frame.
fn encoded(records: impl Iterator<Item = Record>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes).unwrap();
    for record in records {
        encoder.add(Line::of(&record)).and_then(|()| encoder.end_frame()).unwrap();
    }
    bytes
}

fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn read(bytes: &[u8]) -> (Vec<Record>, Damage) {
    let Ok(recording) = Recording::open(saved(bytes).path()) else { return Default::default() };
    let mut records = recording.records_from(Timestamp(0));
    (std::iter::from_fn(|| records.next(&recording)).collect(), records.damage)
}

#[test]
fn cut_at_any_byte_it_has_every_whole_frame_before_the_cut() {
    let (all, bytes) = ((0..8).map(note).collect_vec(), encoded((0..8).map(note)));
    let ends = (1..=8).map(|count| encoded((0..count).map(note)).len()).collect_vec();
    for cut in 0..=bytes.len() {
        let (records, damage) = read(&bytes[..cut]);
        let whole = ends.iter().filter(|&&end| end <= cut).count();
        assert!(records.len() >= whole && all.starts_with(&records), "cut at {cut}");
        assert_eq!(damage, Damage::default());
    }
}

proptest::proptest! {
    #![proptest_config(crate::base::seeded::seeded())]

    #[test]
    fn a_damaged_byte_costs_one_frame_at_most(place: proptest::sample::Index, flipped in 1_u8..) {
        let mut bytes = encoded((0..70).map(note));
        let frames = &mut bytes[frame::PREAMBLE_BYTES..];
        frames[place.index(frames.len())] ^= flipped;
        let (records, _) = read(&bytes);
        let missing = (0..70).map(note).filter(|record| !records.contains(record)).count();
        assert!(missing <= 1 && records.len() + missing == 70);
    }

    #[test]
    fn bytes_lost_from_the_middle_cost_only_the_frames_around_them(start in 600_usize..3000, length in 1_usize..100) {
        let mut bytes = encoded((0..50).map(note));
        bytes.drain(start..start + length);
        let (records, damage) = read(&bytes);
        // Exactly one whole frame can go without a trace.
        let is_noticed = damage.frames > 0 || records.len() == 49;
        assert!(records.len() >= 46 && is_noticed, "{} {damage:?}", records.len());
    }
}

#[test]
fn a_reader_goes_on_when_the_file_grows() {
    let bytes = encoded((0..6).map(note));
    let (start, rest) = bytes.split_at(bytes.len() - 10);
    let mut file = saved(start);
    let mut recording = Recording::open(file.path()).unwrap();
    let mut records = recording.records_from(Timestamp(0));
    assert_eq!(std::iter::from_fn(|| records.next(&recording)).count(), 5);
    file.write_all(rest).unwrap();
    assert!(recording.refresh());
    assert_eq!(records.next(&recording), Some(note(5)));
}

#[test]
fn a_late_start_has_what_was_said_once_and_only_the_last_of_what_was_replaced() {
    let record = |second: i64| {
        let message = Message::Lost { reason: second.to_string() };
        let evidence = match second {
            3 => return note(3),
            10 | 20 => Evidence::Process { source: "pid 1".to_owned(), message },
            _ => Evidence::Sent(Default::default()),
        };
        Record { at: Timestamp(second * 1000), evidence }
    };
    let file = saved(&encoded((0..300).map(record)));
    let recording = Recording::open(file.path()).unwrap();
    let mut records = recording.records_from(Timestamp(200_000));
    let seconds =
        std::iter::from_fn(|| records.next(&recording)).map(|it| it.at.0 / 1000).collect_vec();
    assert_eq!(seconds[..2], [3, 20]);
    assert!((165..=200).contains(&seconds[2]), "{seconds:?}");
}

#[test]
fn the_parts_of_one_watch_are_joined_and_a_later_watch_is_not() {
    let part = |from_ms: i64, seconds: std::ops::Range<i64>| {
        let start = Start { version: "1".into(), target: "db:1".into(), interval_ms: 1000 };
        let start = Record { at: Timestamp(from_ms), evidence: Evidence::Started(start) };
        saved(&encoded([start].into_iter().chain(seconds.map(note))))
    };
    let files = [part(99_000, 100..200), part(0, 0..100), part(199_001, 200..210)];
    let paths = files.iter().map(|file| file.path().to_owned()).collect_vec();
    let [whole, later] = &Recording::open_all(&paths).unwrap()[..] else { panic!("not two") };
    assert_eq!(
        (whole.span(), later.span().0),
        ((Timestamp(0), Timestamp(199_000)), Timestamp(199_001))
    );

    for from in [0, 150_000] {
        let mut records = whole.records_from(Timestamp(from));
        let read = std::iter::from_fn(|| records.next(whole));
        let notes = read.filter(|record| matches!(record.evidence, Evidence::Mark(_)));
        assert_eq!(notes.collect_vec(), (0..200).map(note).collect_vec());
        assert_eq!(records.damage, Damage::default());
    }
}
