//! A result as plain text, for the command line and the console.

use itertools::Itertools;

use super::render::table;
use crate::base::text::printable;
use crate::evidence::verification::Verification;

/// The first line is the verdict.
pub fn lines(verification: &Verification, width: usize) -> Vec<String> {
    let Verification { playbook, verdict, summary, before, after, .. } = verification;
    let wrapped = |label: &str, text: &str| -> Vec<String> {
        let (text, indent) = (printable(text), " ".repeat(label.len()));
        let options =
            textwrap::Options::new(width).initial_indent(label).subsequent_indent(&indent);
        textwrap::wrap(&text, options).into_iter().map(String::from).collect()
    };
    let heading = format!("{}: {playbook}", verdict.words().to_uppercase());
    let opening = [
        [wrapped("", &heading), wrapped("", summary)].concat(),
        [wrapped("Before: ", &before.pattern), wrapped("After:  ", &after.pattern)].concat(),
    ];
    let tables = verification
        .all_tables()
        .into_iter()
        .map(|cells| [wrapped("", &cells.title), table::lines(&cells, width)].concat());
    let notes = verification.notes.iter().flat_map(|note| wrapped("- ", note)).collect();
    opening.into_iter().chain(tables).chain([notes]).collect_vec().join(&String::new())
}
