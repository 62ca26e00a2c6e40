//! One file for each view. To add a tab, add its file and a line to [`tabs`].

mod callers;
mod command;
mod findings;
mod help;
mod instances;
mod keys;
mod matrix;
mod mix;
mod more;
mod nodes;
mod playbook;
mod playbooks;
mod pools;
mod slow_log;
mod timeline;
mod verify;

use super::view::View;

pub use help::Help;
pub use instances::Instances;
pub use playbooks::{Playbooks, ask_for_symptom};
pub use timeline::Timeline;
pub use verify::{TrialPage, Verify};

/// They must fit 80 columns. A view that is seldom needed has a letter, and a line in `more`.
pub fn tabs() -> Vec<(&'static str, Box<dyn View>)> {
    vec![
        ("Findings", Box::<findings::Findings>::default()),
        ("Nodes", Box::<nodes::Nodes>::default()),
        ("Callers", Box::<callers::Callers>::default()),
        ("Keys", Box::<keys::Keys>::default()),
        ("Commands", Box::<matrix::Matrix>::default()),
        ("Pools", Box::<pools::Pools>::default()),
        ("Waits", Box::<pools::Waits>::default()),
        ("Slowlog", Box::<slow_log::SlowLog>::default()),
        ("More", Box::<more::More>::default()),
    ]
}
