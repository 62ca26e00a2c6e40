//! One HTML file with no scripts, which loads nothing.

use itertools::Itertools;

use super::{answer, code_lines, inline, is_numeric, pictures, wait_graph, xml};
use crate::analysis::playbook::outcome::StepResult;
use crate::evidence::verification::Table;
use crate::report::document::{APPENDIX, Block, Document, Picture};

const STYLE: &str = include_str!("style.css");

pub fn render(document: &Document) -> String {
    let (title, summary) = (xml(&document.title), facts(&document.summary));
    let (body, appendix) = (blocks(&document.blocks), blocks(&document.appendix));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<header><h1>{title}</h1>{summary}</header>
<main>
{body}
<details><summary>{APPENDIX}</summary>
{appendix}
</details>
</main>
</body>
</html>
"#
    )
}

fn blocks(blocks: &[Block]) -> String {
    blocks.iter().map(block).filter(|text| !text.is_empty()).join("\n")
}

fn block(block: &Block) -> String {
    match block {
        Block::Section(title) => element("h2", title),
        Block::Finding(severity, summary) => {
            format!(
                r#"<h2><span class="badge {severity}">{severity}</span> {}</h2>"#,
                prose(summary)
            )
        }
        Block::Subsection(title) => element("h3", title),
        Block::Paragraph(text) => element("p", text),
        Block::Warning(text) => {
            format!(r#"<p class="caution"><b>Warning:</b> {}</p>"#, prose(text))
        }
        Block::Facts(pairs) => facts(pairs),
        Block::List(items) if items.is_empty() => String::new(),
        Block::List(items) => {
            format!("<ul>{}</ul>", items.iter().map(|it| element("li", it)).join(""))
        }
        Block::Steps(steps) => format!("<ol>{}</ol>", steps.iter().map(step).join("\n")),
        Block::Code(text) => format!("<pre>{}</pre>", code_lines(text).lines().map(xml).join("\n")),
        Block::Table(cells) => table(cells),
        Block::Picture(picture, caption) => {
            let drawing = match picture {
                Picture::Lines { times, series, events, occurrences } => {
                    pictures::lines(times, series, events, occurrences)
                }
                Picture::Occupancy(waits) => pictures::occupancy(waits),
                Picture::WaitGraph(waits) => wait_graph::svg(waits),
                Picture::BeforeAndAfter(measures) => pictures::before_and_after(measures),
            };
            format!("<figure>{drawing}{}</figure>", element("figcaption", caption))
        }
    }
}

fn facts(facts: &[(String, String)]) -> String {
    let pairs = facts.iter().map(|(label, text)| element("dt", label) + &element("dd", text));
    format!("<dl>{}</dl>", pairs.format("\n"))
}

fn step(step: &StepResult) -> String {
    let (answer, remarks) = answer(step);
    let evidence = step.evidence.iter().map(|line| {
        format!(
            r#"<p class="evidence"><span class="basis">{}</span> {}</p>"#,
            line.basis,
            prose(&line.text)
        )
    });
    let (question, remarks) = (prose(&step.question), prose(&remarks));
    format!("<li><p>{question} <b>{answer}</b> {remarks}</p>{}</li>", evidence.format(""))
}

fn table(table: &Table) -> String {
    let row = |tag: &str, row: &[String]| {
        let cell = |(column, text): (usize, &String)| {
            let class = if is_numeric(table, column) { r#" class="figure""# } else { "" };
            format!("<{tag}{class}>{}</{tag}>", prose(text))
        };
        format!("<tr>{}</tr>", row.iter().enumerate().map(cell).join(""))
    };
    let (head, body) =
        (row("th", &table.columns), table.rows.iter().map(|it| row("td", it)).join("\n"));
    format!(r#"<div class="wide"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>"#)
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", prose(text))
}

fn prose(text: &str) -> String {
    inline(text, xml, |code| format!("<code>{}</code>", xml(code)))
}
