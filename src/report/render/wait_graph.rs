//! The wait graph, in SVG and in Mermaid.

use itertools::Itertools;

use super::pictures::shortened;
use super::xml;
use crate::base::text::{counted, printable};
use crate::report::document::MOST_POOLS;
use crate::report::model::waits::{Edge, Waits};

const WIDTH: f64 = 380.0;
const BOX_WIDTH: f64 = 210.0;
const BOX_HEIGHT: f64 = 52.0;
const ROW: f64 = 60.0;

/// The pools stand in a column, which fits a phone. Arrows go down on the right and up on the left.
pub fn svg(waits: &Waits) -> String {
    let (edges, pools) = shown(waits);
    let boxes = waits.boxes();
    let row_of = |pool| pools.iter().position(|&own| own == pool).unwrap_or(0) as f64;
    let (left, centre) = ((WIDTH - BOX_WIDTH) / 2.0, WIDTH / 2.0);
    let pool = |&position: &usize| {
        let (pool, y) = (&boxes[position], row_of(position) * ROW);
        let edge = edges.iter().find(|edge| edge.from == position);
        let holders = edge.map(|edge| format!("the arrow: {}", counted(edge.threads, "holder")));
        let lines = [
            ("", shortened(&pool.name)),
            ("soft", pool.occupancy.clone()),
            ("soft", holders.unwrap_or_default()),
        ];
        let line = |((class, text), number): (&(&str, String), u8)| {
            let y = y + 15.0 * f64::from(number);
            format!(
                r#"<text class="{class}" x="{centre}" y="{y}" text-anchor="middle">{}</text>"#,
                xml(text)
            )
        };
        format!(
            r#"<g><title>{}</title><rect class="track" x="{left}" y="{y}" width="{BOX_WIDTH}" height="{BOX_HEIGHT}" rx="5"/>{}</g>"#,
            xml(&pool.name),
            lines.iter().zip(1..).map(line).join("")
        )
    };
    let faint_first = edges.iter().sorted_by_key(|edge| edge.is_in_cycle);
    let arrows = faint_first.map(|edge| arrow(edge, row_of(edge.from), row_of(edge.to)));
    format!(
        r#"<svg class="graph" role="img" aria-label="The wait graph" viewBox="0 -2 {WIDTH} {}">{}</svg>"#,
        pools.len() as f64 * ROW,
        pools.iter().map(pool).chain(arrows).join("\n")
    )
}

pub fn mermaid(waits: &Waits) -> String {
    let (edges, pools) = shown(waits);
    let boxes = waits.boxes();
    let pool = |&position: &usize| {
        let pool = &boxes[position];
        format!("  p{position}[\"{}<br>{}\"]", mermaid_text(&pool.name), pool.occupancy)
    };
    let arrow = |edge: &&Edge| {
        let line = if edge.is_in_cycle { "==>" } else { "-->" };
        format!("  p{} {line}|\"{}\"| p{}", edge.from, counted(edge.threads, "thread"), edge.to)
    };
    let lines = pools.iter().map(pool).chain(edges.iter().map(arrow));
    format!("flowchart LR\n{}", lines.format("\n"))
}

fn shown(waits: &Waits) -> (Vec<&Edge>, Vec<usize>) {
    let edges = waits.main_edges(MOST_POOLS);
    let pools = edges.iter().flat_map(|edge| [edge.from, edge.to]).sorted().dedup().collect();
    (edges, pools)
}

fn arrow(edge: &Edge, from_row: f64, to_row: f64) -> String {
    let side = if to_row >= from_row { 1.0 } else { -1.0 };
    let x = (WIDTH + side * BOX_WIDTH) / 2.0;
    // It leaves below the middle of a box and arrives above it, or the reverse, so ends never meet.
    let start = from_row * ROW + BOX_HEIGHT / 2.0 + side * 9.0;
    let end = to_row * ROW + BOX_HEIGHT / 2.0 - side * 9.0;
    let bulge = x + side * (36.0 + 6.5 * (to_row - from_row).abs());
    let (colour, width) = if edge.is_in_cycle { ("bad", 3.0) } else { ("soft", 1.0) };
    let neck = x + side * 8.0;
    format!(
        r#"<path d="M{x} {start}C{bulge} {start} {bulge} {end} {neck} {end}" fill="none" stroke="var(--{colour})" stroke-width="{width}"/>
<path d="M{x} {end}L{neck} {}v10z" fill="var(--{colour})"/>"#,
        end - 5.0,
    )
}

/// Mermaid reads `#60;` as the character 60, and as nothing else.
fn mermaid_text(name: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || " .:-".contains(it);
    let coded = |it: char| if is_plain(it) { it.into() } else { format!("#{};", it as u32) };
    printable(name).chars().map(coded).collect()
}
