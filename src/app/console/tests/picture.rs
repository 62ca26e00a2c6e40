//! The README's picture, which is the console's own frames written as SVG.

use std::fmt::Write;
use std::path::Path;

use itertools::Itertools;
use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

use super::Session;
use crate::analysis::playbook::PlaybookSet;
use crate::app::console::Look;

const COLUMNS: u16 = 80;
const CELL_WIDTH: f64 = 8.4;
const ROW_HEIGHT: usize = 18;
const BACKGROUND: &str = "#16181d";

#[test]
fn the_picture_in_the_readme_is_of_this_console() {
    let playbook_set =
        PlaybookSet::built_in().unwrap().only(&["pool-deadlock".to_owned()]).unwrap();
    let picture = svg(&Session::with(playbook_set, "pool-deadlock", Look::default())
        .press("Waits")
        .frame(COLUMNS, 24));
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/console.svg");
    if std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        std::fs::write(&file, &picture).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).unwrap() == picture,
        "INSTA_UPDATE=always draws it again"
    );
}

fn svg(frame: &Buffer) -> String {
    let (width, height) =
        (f64::from(COLUMNS + 2) * CELL_WIDTH, usize::from(frame.area.height + 1) * ROW_HEIGHT);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width:.0} {height}' width='{width:.0}' \
         font-family='DejaVu Sans Mono, Menlo, Consolas, monospace' font-size='14' style='white-space: pre'>\n\
         <rect width='100%' height='100%' rx='6' fill='{BACKGROUND}'/>\n"
    );
    for (row, cells) in frame.content.chunks(COLUMNS.into()).enumerate() {
        let mut column = 1;
        for run in cells.chunk_by(|left, right| left.style() == right.style()) {
            draw_run(run, column as f64 * CELL_WIDTH, row * ROW_HEIGHT + ROW_HEIGHT / 2, &mut svg);
            column += run.len();
        }
    }
    svg + "</svg>\n"
}

fn draw_run(run: &[Cell], x: f64, top: usize, svg: &mut String) {
    let (text, width) = (run.iter().map(Cell::symbol).join(""), run.len() as f64 * CELL_WIDTH);
    let has = |modifier| run[0].modifier.contains(modifier);
    let mut colour = match run[0].fg {
        Color::Red => "#ff6b6b",
        Color::Green => "#69db7c",
        Color::Magenta => "#e599f7",
        Color::Cyan => "#66d9e8",
        _ if has(Modifier::DIM) => "#8b929c",
        _ => "#e3e6ea",
    };
    if has(Modifier::REVERSED) {
        writeln!(
            svg,
            "<rect x='{x:.1}' y='{top}' width='{width:.1}' height='{ROW_HEIGHT}' fill='{colour}'/>"
        )
        .unwrap();
        colour = BACKGROUND;
    }
    if !text.trim().is_empty() {
        let weight = if has(Modifier::BOLD) { " font-weight='bold'" } else { "" };
        let (text, baseline) = (minijinja::HtmlEscape(&text), top + 14);
        writeln!(svg, "<text x='{x:.1}' y='{baseline}' textLength='{width:.1}' fill='{colour}'{weight}>{text}</text>").unwrap();
    }
}
