//! What each view shows, and that it can be drawn on any terminal.

use insta::assert_snapshot;
use ratatui::style::Color;

use super::Session;
use crate::analysis::playbook::PlaybookSet;
use crate::app::console::Look;

const INCIDENTS: [&str; 3] = ["topology-storm", "cross-slot-mget", "pool-deadlock"];
/// From the first screen to every other, and to each kind of dialog.
#[rustfmt::skip]
const TOUR: &[&str] = &[
    "", "\n", "G", "l", "2", "\n", "l", "l", "3", "\n", "4", "\n", "Commands", "l\n", "\x1bhj\n",
    "Pools", "Waits", "\n", "Slowlog", "More", "\n", "v", "t", "?", "w", "\n", "e", "\x1bnnote",
    "\x1b/x", "\x1b",
];

/// The screen after each run of keys, one below the other.
fn screens(playbook: &str, runs: &[&str]) -> String {
    let mut session = Session::of(playbook, Look::default());
    runs.iter()
        .map(|keys| format!("== after {keys:?}\n{}\n", session.press(keys).screen(80, 24)))
        .collect()
}

#[test]
fn the_storm_from_the_finding_to_the_fix() {
    assert_snapshot!(screens(
        "topology-storm",
        &["", "\n", "\n\n", "\n\n\n", "j\n", "\n", "\n", "\n"]
    ));
}

#[test]
fn the_storm_in_the_command_views() {
    assert_snapshot!(screens(
        "topology-storm",
        &["Commands", "l\n", "\x1bhj\n", "\x1bm/pse\n", "Slowlog", "More", "t", "?"]
    ));
}

#[test]
fn the_storm_by_node_and_by_caller() {
    assert_snapshot!(screens("topology-storm", &["Nodes", "\n", "l", "l/mem\n", "Callers", "\n"]));
}

#[test]
fn a_replay_says_that_findings_are_still_to_come() {
    let mut session = Session::of("topology-storm", Look::default());
    let screen = session.press("{{").screen(80, 24);
    assert!(screen.contains("Still to come: 1 finding"), "{screen}");
    assert!(!session.press(">").screen(80, 24).contains("Still to come"));
}

#[test]
fn the_split_mget_from_the_symptom() {
    assert_snapshot!(screens("cross-slot-mget", &["w\n", "\nG"]));
}

#[test]
fn the_deadlock_and_its_pools() {
    assert_snapshot!(screens("pool-deadlock", &["", "Pools", "Waits", "\n"]));
}

#[test]
fn the_tabs_fit_80_columns() {
    let screen = Session::of("topology-storm", Look::default()).screen(80, 24);
    assert!(screen.lines().nth(1).unwrap().ends_with("More"), "{screen}");
}

#[test]
fn a_wide_terminal_has_the_outline_beside_the_step() {
    assert_snapshot!(Session::of("topology-storm", Look::default()).press("\n\n").screen(160, 20));
}

#[test]
fn every_view_can_be_drawn_at_any_size_and_in_plain_ascii() {
    for incident in INCIDENTS {
        let plain = Look { is_ascii: true, is_colourless: true };
        let mut session = Session::with(PlaybookSet::built_in().unwrap(), incident, plain);
        for keys in TOUR {
            session.press(keys);
            for (width, height) in [(0, 0), (1, 1), (3, 30), (80, 2), (12, 6), (30, 9), (200, 50)] {
                let frame = session.frame(width, height);
                assert!(
                    frame
                        .content
                        .iter()
                        .all(|cell| cell.symbol().is_ascii() && cell.fg == Color::Reset)
                );
            }
        }
    }
}

#[test]
fn every_glyph_of_ours_has_an_ascii_twin() {
    for incident in INCIDENTS {
        let mut rich = Session::of(incident, Look::default());
        let mut ascii = Session::of(incident, Look { is_ascii: true, is_colourless: false });
        for keys in TOUR {
            let (rich, ascii) = (rich.press(keys).screen(80, 24), ascii.press(keys).screen(80, 24));
            assert_eq!(rich.matches('?').count(), ascii.matches('?').count(), "{rich}\n{ascii}");
        }
    }
}
