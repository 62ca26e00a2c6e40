//! The formats for people. Each lays out the same document, and keeps its names from being markup.

pub mod html;
pub mod markdown;
mod pictures;
mod shell;
pub mod table;
pub mod text;
mod wait_graph;

use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::playbook::outcome::{Answer, StepResult};
use crate::base::text::{printable, printable_lines};
use crate::evidence::verification::Table;

/// Escapes prose piece by piece. Only the plainest text between backquotes counts as code.
fn inline(text: &str, prose: impl Fn(&str) -> String, code: impl Fn(&str) -> String) -> String {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"`([[:word:]./=:, -]{1,60})`").expect("a valid pattern"));
    let text = printable(text);
    let (mut escaped, mut done) = (String::new(), 0);
    for span in CODE.find_iter(&text) {
        escaped += &prose(&text[done..span.start()]);
        escaped += &code(span.as_str().trim_matches('`'));
        done = span.end();
    }
    escaped + &prose(&text[done..])
}

fn code_lines(code: &str) -> String {
    printable_lines(&code.replace("\r\n", "\n").replace('\t', "    "))
}

/// The answer to a step, and what follows from it.
fn answer(step: &StepResult) -> (String, String) {
    let mut answer = match step.answer {
        Answer::Yes | Answer::No if step.is_open_question() => "answered".to_owned(),
        answer => answer.to_string(),
    };
    answer[..1].make_ascii_uppercase();
    let obstacle = step.obstacle.as_ref().map(|obstacle| format!("({obstacle})"));
    let remarks: Vec<_> = step.means.iter().cloned().chain(obstacle).collect();
    (answer + ".", remarks.join(" "))
}

/// Columns of figures are set to the right.
fn is_numeric(table: &Table, column: usize) -> bool {
    let is_figure = |cell: &String| {
        let start = cell.trim_start_matches(['+', '-', 'x', '<', '~']);
        cell == "-" || start.starts_with(|it: char| it.is_ascii_digit()) && !cell.contains(':')
    };
    let mut cells = table.rows.iter().filter_map(|row| row.get(column));
    column > 0 && cells.clone().all(is_figure) && cells.any(|cell| cell != "-")
}

/// For HTML and SVG, in text and in attributes.
fn xml(text: &str) -> String {
    minijinja::HtmlEscape(&printable(text)).to_string().replace("&#x2f;", "/")
}
