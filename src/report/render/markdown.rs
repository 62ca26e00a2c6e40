//! Markdown as GitHub reads it, with the wait graph in Mermaid.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::{answer, code_lines, inline, is_numeric, wait_graph};
use crate::analysis::playbook::outcome::StepResult;
use crate::evidence::verification::Table;
use crate::report::document::{APPENDIX, Block, Document, Picture};

pub fn render(document: &Document) -> String {
    let opening = [format!("# {}", escaped(&document.title)), facts(&document.summary)];
    let fold = format!("<details><summary>{APPENDIX}</summary>");
    let parts = [blocks(&document.blocks), fold, blocks(&document.appendix), "</details>".into()];
    opening.into_iter().chain(parts).filter(|part| !part.is_empty()).join("\n\n") + "\n"
}

fn blocks(blocks: &[Block]) -> String {
    blocks.iter().map(block).filter(|text| !text.is_empty()).join("\n\n")
}

fn block(block: &Block) -> String {
    match block {
        Block::Section(title) => format!("## {}", escaped(title)),
        Block::Finding(severity, summary) => {
            format!("## {}: {}", severity.to_string().to_uppercase(), escaped(summary))
        }
        Block::Subsection(title) => format!("### {}", escaped(title)),
        Block::Paragraph(text) => escaped(text),
        Block::Warning(text) => format!("> **Warning:** {}", escaped(text)),
        Block::Facts(pairs) => facts(pairs),
        Block::List(items) => items.iter().map(|item| format!("- {}", escaped(item))).join("\n"),
        Block::Steps(steps) => {
            steps.iter().zip(1..).map(|(it, number)| step(it, number)).join("\n")
        }
        Block::Code(text) => fenced("", &code_lines(text)),
        Block::Table(cells) => table(cells),
        Block::Picture(Picture::WaitGraph(waits), caption) => {
            format!("{}\n\n{}", fenced("mermaid", &wait_graph::mermaid(waits)), escaped(caption))
        }
        Block::Picture(..) => String::new(),
    }
}

fn facts(facts: &[(String, String)]) -> String {
    facts
        .iter()
        .map(|(label, text)| format!("- **{}:** {}", escaped(label), escaped(text)))
        .join("\n")
}

fn step(step: &StepResult, number: usize) -> String {
    let (answer, remarks) = answer(step);
    let head = format!("{number}. {} **{answer}** {}", escaped(&step.question), escaped(&remarks));
    let evidence =
        step.evidence.iter().map(|it| format!("    - *{}:* {}", it.basis, escaped(&it.text)));
    [head.trim_end().to_owned()].into_iter().chain(evidence).join("\n")
}

fn table(table: &Table) -> String {
    let row =
        |row: &Vec<String>| format!("| {} |", row.iter().map(|cell| escaped(cell)).join(" | "));
    let rule = |column| if is_numeric(table, column) { "--:" } else { "---" };
    let rule = format!("|{}|", (0..table.columns.len()).map(rule).join("|"));
    [row(&table.columns), rule].into_iter().chain(table.rows.iter().map(row)).join("\n")
}

fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Nothing in it can become a tag, a link, a mention, emphasis, a cell or a new block.
fn escaped(text: &str) -> String {
    static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"[\\`*\[\]<>|#~&$@]|\b_+|_+\b|://|(?i:www)\.|^[-+=] |^[-=]{2,}$|^[0-9]+[.)] ";
        Regex::new(pattern).expect("a valid pattern")
    });
    let disarmed = |found: &Captures| match &found[0] {
        "<" => "&lt;".to_owned(),
        ">" => "&gt;".to_owned(),
        "&" => "&amp;".to_owned(),
        // Mentions and addresses are linked after escapes are undone, but not across a joiner.
        "@" => "@&#8288;".to_owned(),
        "://" => ":&#8288;//".to_owned(),
        www if www.eq_ignore_ascii_case("www.") => format!("{}&#8288;.", &www[..3]),
        other => {
            let escaped =
                |it: char| if it.is_ascii_punctuation() { format!("\\{it}") } else { it.into() };
            other.chars().map(escaped).collect()
        }
    };
    let prose = |text: &str| ACTIVE.replace_all(text, disarmed).into_owned();
    inline(text.trim(), prose, |code| format!("`{code}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_stay_readable_and_markup_does_not_stay_markup() {
        let plain = "10.0.0.1:7001 has used_memory of 1.5 GB (see `rediag verify x`)";
        assert_eq!(escaped(plain), plain);
        assert_eq!(escaped("![a](b) <i> _c_ a|b"), r"!\[a\](b) &lt;i&gt; \_c\_ a\|b");
        assert_eq!(escaped("1. `<b>`"), r"1\. \`&lt;b&gt;\`");
        assert_eq!(fenced("", "```\nx"), "````\n```\nx\n````");
    }
}
