//! One file for each view. To add a tab, add its file and a line to [`tabs`].

mod clients;
mod command;
mod findings;
mod help;
mod matrix;
mod mix;
mod node;
mod playbook;
mod playbooks;
mod pools;
mod slow_log;
mod timeline;
mod verify;

use super::view::View;

pub use help::Help;
pub use playbooks::ask_for_symptom;
pub use timeline::Timeline;
pub use verify::TrialPage;

pub fn tabs() -> Vec<(&'static str, Box<dyn View>)> {
    vec![
        ("Findings", Box::<findings::Findings>::default()),
        ("Commands", Box::<matrix::Matrix>::default()),
        ("Pools", Box::<pools::Pools>::default()),
        ("Waits", Box::<pools::Waits>::default()),
        ("Playbooks", Box::<playbooks::Playbooks>::default()),
        ("Verify", Box::<verify::Verify>::default()),
        ("Slow log", Box::<slow_log::SlowLog>::default()),
        ("Clients", Box::<clients::Clients>::default()),
    ]
}
