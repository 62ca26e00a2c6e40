//! A result as plain text, for the command line and the console.

use itertools::Itertools;

use crate::base::text::printable;
use crate::evidence::verification::{Table, Verification};

/// The first line is the verdict.
pub fn lines(verification: &Verification, width: usize) -> Vec<String> {
    let Verification { playbook, verdict, summary, before, after, .. } = verification;
    let wrapped = |label: &str, text: &str| -> Vec<String> {
        let (text, indent) = (printable(text), " ".repeat(label.len()));
        let options =
            textwrap::Options::new(width).initial_indent(label).subsequent_indent(&indent);
        textwrap::wrap(&text, options).into_iter().map(String::from).collect()
    };
    let heading = format!("{}: {playbook}", verdict.to_string().to_uppercase());
    let opening = [
        [wrapped("", &heading), wrapped("", summary)].concat(),
        [wrapped("Before: ", &before.pattern), wrapped("After:  ", &after.pattern)].concat(),
    ];
    let tables = verification.all_tables().into_iter().map(|table| aligned(&table));
    let notes = verification.notes.iter().flat_map(|note| wrapped("- ", note)).collect();
    opening.into_iter().chain(tables).chain([notes]).collect_vec().join(&String::new())
}

/// The first column holds names, and the others figures.
fn aligned(table: &Table) -> Vec<String> {
    let rows = || [&table.columns].into_iter().chain(&table.rows);
    let width =
        |column| rows().filter_map(|row| row.get(column)).map(String::len).max().unwrap_or(0);
    let cell = |(column, text): (usize, &String)| match column {
        0 => format!("  {text:<0$}", width(column)),
        _ => format!("{text:>0$}", width(column)),
    };
    let rows = rows().map(|row| row.iter().enumerate().map(cell).join("  "));
    [table.title.clone()].into_iter().chain(rows).map(|line| printable(&line)).collect()
}
