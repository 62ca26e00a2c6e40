//! Plain text, 80 columns wide.

use itertools::Itertools;
use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::{answer, code_lines, inline, shell, table};
use crate::analysis::playbook::outcome::StepResult;
use crate::base::text::printable;
use crate::report::document::{APPENDIX, Block, Document};

const WIDTH: usize = 80;
const INDENT: &str = "  ";
/// Stands for a space at which a line must not break. It is from the private use area.
const GLUE: char = '\u{e000}';

pub fn render(document: &Document) -> String {
    let mut lines = facts("", &document.summary);
    let divider = Block::Subsection(format!("==== {APPENDIX} ===="));
    for block in document.blocks.iter().chain([&divider]).chain(&document.appendix) {
        let rendered = self::block(block);
        let is_set_off = matches!(block, Block::Code(_) | Block::Table(_));
        let follows_heading = lines.last().is_some_and(|line| line.starts_with("--"));
        if is_set_off && !follows_heading {
            lines.push(String::new());
        }
        lines.extend(rendered);
        lines.extend(is_set_off.then(String::new));
    }
    let lines = lines.iter().dedup_by(|one, next| one.is_empty() && next.is_empty());
    lines.map(|line| format!("{}\n", line.trim_end())).collect()
}

pub fn facts(indent: &str, facts: &[(String, String)]) -> Vec<String> {
    let width = facts.iter().map(|(label, _)| label.width()).max().unwrap_or(0) + 1;
    let fact = |(label, text): &(String, String)| {
        let colon = if label.ends_with('Z') { "" } else { ":" };
        wrap(&format!("{indent}{:<width$} ", printable(label) + colon), text, WIDTH)
    };
    facts.iter().flat_map(fact).collect()
}

fn block(block: &Block) -> Vec<String> {
    let heading = |title: &str, rule: &str| {
        let title = wrap("", title, WIDTH);
        let rule = rule.repeat(title.iter().map(|line| line.width()).max().unwrap_or(0));
        [vec![String::new()], title, vec![rule]].concat()
    };
    match block {
        Block::Section(title) => heading(title, "-"),
        Block::Finding(severity, summary) => {
            heading(&format!("{}: {summary}", severity.to_string().to_uppercase()), "=")
        }
        Block::Subsection(title) => [vec![String::new()], wrap("", title, WIDTH)].concat(),
        Block::Paragraph(text) => wrap(INDENT, text, WIDTH),
        Block::Warning(text) => wrap("  Warning: ", text, WIDTH),
        Block::Facts(pairs) => facts(INDENT, pairs),
        Block::List(items) => items.iter().flat_map(|item| wrap("  - ", item, WIDTH)).collect(),
        Block::Steps(steps) => {
            steps.iter().zip(1..).flat_map(|(it, number)| step(it, number)).collect()
        }
        Block::Code(text) => code(text),
        Block::Table(cells) => table::lines(cells, WIDTH),
        Block::Picture(..) => Vec::new(),
    }
}

fn step(step: &StepResult, number: usize) -> Vec<String> {
    let (answer, remarks) = answer(step);
    let mut lines = wrap(&format!("{number:>3}. "), &format!("{} {answer}", step.question), WIDTH);
    for line in &step.evidence {
        lines.extend(wrap(&format!("     [{}] ", line.basis), &line.text, WIDTH));
    }
    if !remarks.is_empty() {
        lines.extend(wrap("     ", &remarks, WIDTH));
    }
    lines
}

/// It gives up its indent before its width, and its width before it would stop working.
fn code(text: &str) -> Vec<String> {
    const MOST_INDENT: usize = 4;
    let text = code_lines(text);
    let lines =
        text.lines().flat_map(|line| shell::folded(line, WIDTH - MOST_INDENT)).collect_vec();
    let widest = lines.iter().map(|line| line.width()).max().unwrap_or(0);
    let indent = " ".repeat(WIDTH.saturating_sub(widest).min(MOST_INDENT));
    lines.iter().map(|line| format!("{indent}{line}")).collect()
}

/// The lines after the first are indented as far as `lead` reaches.
pub(super) fn wrap(lead: &str, text: &str, width: usize) -> Vec<String> {
    let prose = |text: &str| text.replace(GLUE, "?");
    let text = inline(text, prose, |code| format!("`{}`", code.replace(' ', &GLUE.to_string())));
    let indent = " ".repeat(lead.width());
    let options = Options::new(width).word_splitter(WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(&text, options.initial_indent(lead).subsequent_indent(&indent));
    lines.iter().map(|line| line.replace(GLUE, " ")).collect()
}
