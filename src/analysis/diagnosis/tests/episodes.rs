use super::*;
use crate::analysis::history::timeline::EventKind;
use crate::evidence::server::{Failure, NodeState};

fn announcements(diagnosis: &Diagnosis) -> Vec<&str> {
    let events = diagnosis.history.timeline.events.iter();
    events.filter(|it| it.kind == EventKind::Finding).map(|it| it.text.as_str()).collect()
}

fn silent(address: &str, state: NodeState) -> NodeSample {
    let failure = Some(Failure { state, detail: String::new() });
    NodeSample { address: address.to_owned(), failure, ..NodeSample::default() }
}

#[test]
fn a_fault_that_comes_and_goes_is_one_steady_finding() {
    let keys = |second: u64| vec![sample("a:1", &command("keys", second / 12, 1, 300_000))];
    let diagnosis = watched(60, keys);
    assert_eq!(alarms(&diagnosis), ["slow-commands.blocking"]);
    assert_eq!(announcements(&diagnosis).len(), 1, "{:?}", announcements(&diagnosis));
}

#[test]
fn a_fault_that_has_stopped_is_kept_as_ended() {
    let keys = |second: u64| vec![sample("a:1", &command("keys", second.min(5), 2, 300_000))];
    let diagnosis = watched(30, keys);
    let episode = diagnosis.findings()[0].episode;
    assert_eq!((episode.status, episode.finding.severity), (Status::Ended, Severity::Critical));
}

#[test]
fn a_node_that_recovers_from_busy_tells_one_story() {
    let diagnosis = watched(12, |second| {
        vec![match second {
            0..=2 => sample("a:1", ""),
            3..=7 => silent("a:1", NodeState::Hanging),
            8..=9 => silent("a:1", NodeState::Busy),
            _ => {
                sample("a:1", &(command("eval", 1, 1, 7_000_000) + &command("keys", 7, 9, 99_000)))
            }
        }]
    });
    let findings = diagnosis.findings();
    let causes = findings.iter().filter(|it| it.episode.finding.severity > Severity::Note);
    let causes = causes.filter(|it| it.cause.is_none()).map(|it| &it.episode.finding.playbook);
    assert_eq!(causes.collect::<Vec<_>>(), ["busy-script"]);
}

#[test]
fn a_cause_on_one_node_does_not_explain_trouble_on_another() {
    let diagnosis = watched(6, |second| {
        let slow = sample("a:1", &command("keys", second, 2, 300_000));
        vec![slow, silent("b:1", NodeState::Hanging)]
    });
    assert_eq!(alarms(&diagnosis).len(), 2);
    assert!(diagnosis.findings().iter().all(|ranked| ranked.cause.is_none()));
}

#[test]
fn a_missing_counter_is_not_checked_and_a_missing_replica_is_ruled_out() {
    let diagnosis = watched(4, |_| {
        let info = Some(IDLE.replace("expire_cycle", "other").replace("total_error", "other"));
        vec![NodeSample { info, ..sample("a:1", "") }]
    });
    for playbook in ["expiry-stall", "stale-topology"] {
        assert!(diagnosis.not_checked().iter().any(|it| it.playbook == playbook), "{playbook}");
    }
    for playbook in ["resync-loop", "node-down"] {
        assert!(diagnosis.ruled_out().iter().any(|it| it.playbook == playbook), "{playbook}");
    }
}

#[test]
fn a_fault_that_fades_is_told_as_it_was_at_its_height() {
    let keys = |second: u64| vec![sample("a:1", &command("keys", second.min(12), 3, 200_000))];
    let summary_at = |seconds| watched(seconds, keys).findings()[0].episode.finding.summary.clone();
    assert_eq!(summary_at(40), summary_at(12));

    let just_after = watched(22, keys);
    let episode = just_after.findings()[0].episode;
    assert!(episode.is_lingering() && episode.eased().is_none());
}

#[test]
fn the_gravest_incident_may_be_one_that_has_ended() {
    let diagnosis = watched(40, |second| {
        let past = sample("a:1", &command("keys", second.min(5), 2, 300_000));
        vec![past, sample("b:1", "connected_clients:9100")]
    });
    assert_eq!(diagnosis.findings()[0].episode.finding.playbook, "connection-limit");
    assert_eq!(diagnosis.gravest_incident().unwrap().episode.finding.playbook, "slow-commands");
}
