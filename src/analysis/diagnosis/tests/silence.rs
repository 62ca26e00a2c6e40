//! "Ruled out" is said only of what was looked at, and a finding keeps its worst moment.

use super::*;
use crate::analysis::playbook::outcome::Fix;
use crate::evidence::keyspace::{NodeContents, Probe, Sample};
use crate::evidence::server::{Failure, NodeState};

/// Its formulas declare no needs, so whatever caution it shows is the engine's.
fn own_playbook(definitions: &str, step: &str, conclusion: &str) -> PlaybookSet {
    let text = format!(
        "id = 'own'\ntitle = 'Own'\nabout = 'Own.'\n[let]\n{definitions}\n\
         [[step]]\nid = 'look'\nquestion = 'Is it there?'\nyes.conclude = 'found'\n{step}\n\
         [[conclusion]]\nid = 'found'\ncertainty = 'likely'\nside = 'server'\n{conclusion}"
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("own.toml"), text).unwrap();
    let mut playbook_set = PlaybookSet::default();
    playbook_set.add(folder.path()).unwrap();
    playbook_set
}

const WARNING: &str = "severity = 'warning'\nsummary = 'Found'";

fn asking(condition: &str) -> PlaybookSet {
    own_playbook("", &format!("when = \"{condition}\""), WARNING)
}

#[track_caller]
fn assert_not_checked(diagnosis: &Diagnosis, words: &str) {
    let (ruled_out, not_checked) = (diagnosis.ruled_out(), diagnosis.not_checked());
    assert!(ruled_out.is_empty(), "{ruled_out:?}");
    let is_said = not_checked.iter().any(|it| it.playbook == "own" && it.reason.contains(words));
    assert!(is_said, "{not_checked:?}");
}

fn hanging(address: &str) -> NodeSample {
    let failure = Some(Failure { state: NodeState::Hanging, detail: String::new() });
    NodeSample { address: address.to_owned(), failure, ..NodeSample::default() }
}

const CROWDED: &str = "nodes | selectattr('info.connected_clients', 'gt', 100) | list | length > 0";

#[test]
fn what_was_seen_whole_is_ruled_out() {
    let diagnosis = watched_by(asking(CROWDED), 20, |_| vec![sample("a:1", ""), sample("b:1", "")]);
    assert_eq!((diagnosis.ruled_out().len(), diagnosis.not_checked()), (1, vec![]));
}

#[test]
fn a_node_that_is_silent_or_was_is_not_checked() {
    let silent_during = |seconds: std::ops::Range<u64>| {
        watched_by(asking(CROWDED), 20, |second| {
            let other = if seconds.contains(&second) { hanging("b:1") } else { sample("b:1", "") };
            vec![sample("a:1", ""), other]
        })
    };
    assert_not_checked(&silent_during(15..21), "not seen on 1 of 2 nodes");
    assert_not_checked(&silent_during(3..9), "b:1 could not be read for 6 s");
}

#[test]
fn a_gap_in_the_watch_is_named_and_nothing_is_ruled_out_for_it() {
    let samples = |second| if (5..35).contains(&second) { vec![] } else { vec![sample("a:1", "")] };
    assert_not_checked(&watched_by(asking(CROWDED), 40, samples), "nothing was read for 31 s");
    assert_eq!(watched(40, samples).ruled_out(), []);
}

#[test]
fn error_counters_that_are_off_rule_nothing_out() {
    let off = |_| vec![sample("a:1", "errorstat_ERRORSTATS_DISABLED:count=1")];
    for condition in ["nodes[0].rate['errorstat_OOM'] > 0", "errors | length > 5"] {
        assert_not_checked(&watched_by(asking(condition), 5, off), "turned off its counts");
    }
}

#[test]
fn a_part_of_the_keyspace_is_not_checked() {
    let after_reading = |keys_seen| {
        let playbook_set = asking("keyspace.keys.largest | length > 0");
        let mut diagnosis = watched_by(playbook_set, 3, |_| vec![sample("a:1", "")]);
        assert_not_checked(&diagnosis, "--allow scan");
        let address = "a:1".to_owned();
        let nodes =
            vec![NodeContents { address, keys_seen, keys_in_all: 1000, ..Default::default() }];
        let evidence = Evidence::Sampled(Sample { probe: Probe::Keys, nodes });
        diagnosis.ingest(Record { at: diagnosis.history.now, evidence });
        diagnosis
    };
    assert_not_checked(&after_reading(540), "not seen in 54% of the keys");
    assert_eq!(after_reading(1000).ruled_out().len(), 1);
}

#[test]
fn a_formula_that_fails_hides_no_finding_and_rules_nothing_out() {
    let samples = |_| vec![sample("a:1", ""), sample("b:1", "blocked_clients:9")];
    let blocked = |least: u32| {
        format!(
            "blocked = {{ from = 'nodes', where = \"it.info['blocked_clients'] + 0 > {least}\" }}"
        )
    };
    let when = "when = 'blocked | length > 0'";
    for playbook_set in [
        own_playbook(&blocked(1), when, WARNING),
        own_playbook("", "when = 'true'\nonly_if = 'nodes[7].keys > 0'", WARNING),
        own_playbook("", "when = 'true'", &format!("each = 'nodes[7].keys'\n{WARNING}")),
    ] {
        let diagnosis = watched_by(playbook_set, 3, samples);
        let evidence = &diagnosis.findings()[0].episode.finding.evidence;
        assert!(evidence.iter().any(|line| line.text.contains("is faulty")), "{evidence:?}");
    }
    let missed = watched_by(own_playbook(&blocked(50), when, WARNING), 3, samples);
    assert_not_checked(&missed, "is faulty");
}

/// As grave as the node's count of blocked clients says, with a command and a change of setting.
fn by_blocked_clients() -> PlaybookSet {
    own_playbook(
        "blocked.value = 'nodes[0].info.blocked_clients'",
        "when = 'blocked > 0'",
        "severity = \"{{ ['note', 'warning', 'critical'][blocked - 1] }}\"\n\
         summary = '{{ blocked }} blocked'\n\
         [[fix]]\ntitle = 'Kill'\ncopy = '{{ nodes[0] | cli }} CLIENT KILL ID 7'\nrisk = '.'\nundo = '.'\n\
         [[fix]]\ntitle = 'Raise'\nrisk = '.'\n\
         set = { name = 'maxclients', on = 'nodes', raise_to = '20000' }",
    )
}

fn blocked_then(later: &str) -> Diagnosis {
    watched_by(by_blocked_clients(), 80, |second| {
        vec![sample("a:1", if second < 12 { "blocked_clients:3" } else { later })]
    })
}

#[test]
fn a_later_note_does_not_replace_an_alarm() {
    let diagnosis = blocked_then("blocked_clients:1");
    let findings = diagnosis.findings();
    let found = findings.iter().map(|it| (it.episode.finding.severity, it.episode.status));
    let expected = [(Severity::Critical, Status::Ended), (Severity::Note, Status::Ongoing)];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    assert_eq!(diagnosis.not_checked(), []);
}

#[test]
fn an_alarm_that_eases_keeps_its_worst_moment() {
    let diagnosis = blocked_then("blocked_clients:2");
    let episode = diagnosis.findings()[0].episode;
    assert_eq!((episode.finding.summary.as_str(), episode.status), ("3 blocked", Status::Ongoing));
    let (until, now) = episode.eased().unwrap();
    assert_eq!((until, now.summary.as_str()), (Timestamp(11_000), "2 blocked"));
}

#[test]
fn a_command_is_withdrawn_once_the_servers_may_have_changed_under_it() {
    let offered = |later| {
        let diagnosis = blocked_then(later);
        let fixes = &diagnosis.findings()[0].episode.finding.fixes;
        fixes.iter().map(|fix: &Fix| fix.copy.is_some()).collect::<Vec<_>>()
    };
    assert_eq!(offered("blocked_clients:3"), [true, true]);
    assert_eq!(offered("blocked_clients:0"), [true]);
    assert_eq!(offered("blocked_clients:0 maxclients:50000"), [false]);
}

#[test]
fn a_finding_for_each_item_follows_its_item_and_not_its_place() {
    let playbook_set = own_playbook(
        "blocked = { from = 'nodes', where = 'it.info.blocked_clients > 0' }",
        "when = 'blocked | length > 0'",
        "each = 'blocked'\nseverity = 'warning'\nsummary = '{{ it.address }}'",
    );
    let diagnosis = watched_by(playbook_set, 30, |second| {
        let first = if second < 10 { "blocked_clients:1" } else { "blocked_clients:0" };
        vec![sample("a:1", first), sample("b:1", "blocked_clients:1")]
    });
    let findings = diagnosis.findings();
    let found = findings.iter().map(|it| (it.episode.finding.summary.as_str(), it.episode.status));
    assert_eq!(found.collect::<Vec<_>>(), [("b:1", Status::Ongoing), ("a:1", Status::Ended)]);
}
