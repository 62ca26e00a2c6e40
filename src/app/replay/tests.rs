use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::*;
use crate::analysis::diagnosis::Status;
use crate::evidence::Mark;
use crate::evidence::recording::{Encoder, Line};
use crate::report::Format;

const START: Timestamp = Timestamp(1_800_000_000_000);

fn at(second: u64) -> Timestamp {
    START + Duration::from_secs(second)
}

fn playbook_set() -> PlaybookSet {
    PlaybookSet::built_in().unwrap().only(&["topology-storm".to_owned()]).unwrap()
}

/// One node, which has a storm for a while and serves so many GETs in each second.
fn recording(seconds: u64, storm: Range<u64>, gets: impl Fn(u64) -> u64) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let mut encoder = Encoder::new(file.as_file()).unwrap();
    let (mut lookups, mut reads) = (0, 0);
    for second in 0..=seconds {
        lookups += if storm.contains(&second) { 500 } else { 0 };
        reads += gets(second);
        let info = format!(
            "role:master\ncmdstat_get:calls={reads},usec=1\ncmdstat_cluster|nodes:calls={lookups},usec=1\n"
        );
        let said_once = match second {
            0 => Some(json!({"started": {"version": "", "target": "db:1", "interval_ms": 1000}})),
            5 => Some(json!({"mark": {"note": "paged"}})),
            _ => None,
        };
        for is in said_once.into_iter().chain([json!({"node": {"address": "db:1", "info": info}})])
        {
            let record = serde_json::from_value(json!({"at": at(second), "is": is})).unwrap();
            let mut line = Line::of(&record);
            if [storm.start, storm.end + 14].contains(&second) {
                line.mark_eventful();
            }
            encoder.add(line).unwrap();
        }
        encoder.end_frame().unwrap();
    }
    drop(encoder);
    file
}

fn player(file: &NamedTempFile) -> Player {
    Player::open(&[file.path().to_owned()], playbook_set()).unwrap()
}

fn json_of(report: Result<Report>) -> Value {
    serde_json::from_str(&report.unwrap().render(Format::Json).unwrap()).unwrap()
}

fn statuses(player: &Player) -> Vec<(Status, Timestamp)> {
    let findings = player.diagnosis().findings();
    findings.iter().map(|it| (it.episode.status, it.episode.first_seen)).collect()
}

#[test]
fn seeking_shows_what_playing_shows() {
    let file = recording(600, 200..400, |_| 100);
    let (mut played, mut sought) = (player(&file), player(&file));
    assert_eq!((sought.next_finding(), sought.previous_finding()), (Some(at(202)), None));
    for (second, expected) in
        [(100, None), (390, Some(Status::Ongoing)), (590, Some(Status::Ended))]
    {
        while played.position() < at(second) {
            played.advance_to(played.position() + Duration::from_secs(10));
        }
        sought.seek(at(second));
        assert_eq!(statuses(&played), Vec::from_iter(expected.map(|status| (status, at(200)))));
        assert_eq!(statuses(&sought), statuses(&played));
        assert!(sought.diagnosis().history.timeline.events.iter().any(|it| it.text == "paged"));
    }
    assert_eq!((sought.next_finding(), sought.previous_finding()), (None, Some(at(202))));
}

#[test]
fn a_brief_incident_in_a_long_recording_is_reported_with_its_start_and_end() {
    let report = json_of(player(&recording(3000, 1001..1004, |_| 100)).report(false));
    assert_eq!(report["findings"][0]["first_seen"], at(1001).rfc3339());
    assert_eq!(report["findings"][0]["last_seen"], at(1007).rfc3339());
    let storm = report["series"]["commands"][0]["values"].as_array().unwrap();
    assert!(storm.len() <= 400 && storm.contains(&json!(500.0)), "{storm:?}");
}

#[test]
fn of_a_very_long_recording_what_was_found_live_is_found_again_and_nothing_is_ruled_out() {
    let report = json_of(player(&recording(8000, 5001..5004, |_| 100)).report(false));
    assert_eq!(report["findings"][0]["first_seen"], at(5001).rfc3339());
    assert_eq!(report["findings"][0]["last_seen"], at(5007).rfc3339());
    assert_eq!(report["timeline"].to_string().matches("paged").count(), 1);
    let limits = report["limits_of_sight"].to_string();
    assert!(limits.contains("was read again") && !limits.contains("nothing read"), "{limits}");

    let quiet = json_of(player(&recording(8000, 9000..9001, |_| 100)).report(false));
    assert_eq!(quiet["ruled_out"], json!([]));
}

#[test]
fn a_mark_in_a_replay_makes_the_report_compare() {
    let compared = |storm, gets_after| {
        let file = recording(160, storm, |second| if second < 80 { 100 } else { gets_after });
        let mut player = player(&file);
        player.seek(at(90));
        player.mark(Mark::FixDeployed);
        player.seek(at(10));
        json_of(player.report(false))["comparison"].take()
    };
    let fixed = compared(20..80, 95);
    assert_eq!((&fixed["verdict"], &fixed["warnings"]), (&json!("fixed"), &json!([])));
    assert_eq!(
        fixed["measures"][0],
        json!({"name": "CLUSTER NODES a second", "before": 500.0, "after": 0.0})
    );
    let quieter = compared(20..80, 20);
    assert_eq!((&quieter["verdict"], &quieter["traffic_fell"]), (&json!("unproved"), &json!(true)));
    assert_eq!(compared(20..999, 100)["verdict"], "not-fixed");
    assert_eq!(compared(120..999, 100)["verdict"], "replaced");
}
