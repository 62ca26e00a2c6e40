use super::*;
use crate::evidence::server::LatePing;

/// A node that stalls for so long in the seconds given, and runs a script in each of them.
fn stalling(seconds: u64, stall_ms: u64, is_stalled: impl Fn(u64) -> bool) -> Diagnosis {
    let stalls = PlaybookSet::built_in().unwrap().only(&["node-stall".to_owned()]).unwrap();
    watched_by(stalls, seconds, |second| {
        let scripts = (0..=second).filter(|&it| is_stalled(it)).count() as u64;
        let commands = command("eval", scripts, 1, 10) + &command("get", second, 100, 1);
        let late_ping = is_stalled(second).then_some(LatePing {
            answered_at: Timestamp(second as i64 * 1000),
            waited_us: stall_ms * 1000,
        });
        vec![NodeSample { late_ping, ..sample("a:1", &commands) }]
    })
}

fn only_summary(diagnosis: &Diagnosis) -> String {
    let [ranked] = &diagnosis.findings()[..] else { panic!("{:?}", alarms(diagnosis)) };
    ranked.summary(&diagnosis.history)
}

#[test]
fn regular_stalls_are_one_story_with_their_length_their_period_and_their_company() {
    let diagnosis = stalling(1000, 2000, |second| second % 152 == 30);
    let summary = only_summary(&diagnosis);
    assert!(summary.contains("up to 2 s"), "{summary}");
    assert!(summary.contains("(7 stalls of about 2 s, every 2.5 min)"), "{summary}");
    let episode = diagnosis.findings()[0].episode;
    assert_eq!((episode.first_seen, episode.was_seen_to_begin), (Timestamp(28_000), true));
    assert_eq!(episode.occurrences.recurrence().unwrap().coincides_with, ["EVAL"]);
}

#[test]
fn stalls_at_uneven_times_are_given_no_period() {
    let diagnosis = stalling(200, 1000, |second| [20, 45, 120, 134].contains(&second));
    assert!(only_summary(&diagnosis).contains("4 stalls of about 1 s, unevenly"));
}

#[test]
fn brief_stalls_are_a_note_that_is_kept_until_three_make_a_warning() {
    let twice = stalling(150, 200, |second| [20, 72].contains(&second));
    assert!(alarms(&twice).is_empty());
    assert!(only_summary(&twice).contains("2 stalls of about 200 ms, 52 s apart"));

    let thrice = stalling(150, 200, |second| second % 52 == 20);
    assert_eq!(alarms(&thrice), ["node-stall.stall"]);
    assert!(only_summary(&thrice).contains("3 stalls of about 200 ms, every 52 s"));
}

#[test]
fn a_fault_that_is_no_stall_and_comes_back_much_later_is_the_same_story() {
    let floods = PlaybookSet::built_in().unwrap().only(&["topology-storm".to_owned()]).unwrap();
    let diagnosis = watched_by(floods, 500, |second| {
        let flooded = (0..=second).filter(|it| (30..40).contains(&(it % 200))).count() as u64;
        vec![sample("a:1", &command("cluster|nodes", flooded, 500, 1))]
    });
    let summary = only_summary(&diagnosis);
    assert!(
        summary.contains("3 times, each seen for") && summary.contains("every 3.3 min"),
        "{summary}"
    );
}
