//! The biggest and hottest keys, memory by prefix, and the job queues.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::analysis::playbook::need::Need;
use crate::analysis::signals::keyspace::inventory::Inventory;
use crate::app::console::keys::Action;
use crate::app::console::look::{FAINT, PLAIN, STRONG};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::{
    Cell, Column, Cursor, Page, Table, explain_emptiness, graph, put,
};
use crate::base::consent::Consent;
use crate::report::keys as words;

const LISTS: [(List, &str); 4] = [
    (List::Biggest, "Biggest"),
    (List::Hottest, "Hottest"),
    (List::Prefixes, "By prefix"),
    (List::Queues, "Queues"),
];
/// The other columns after the first hold numbers.
const WORDY_COLUMNS: [&str; 4] = ["Type", "Seen by", "Mostly", "Of"];
const BAR_WIDTH: usize = 12;
const DETAIL_HEIGHT: u16 = 3;

#[derive(Default)]
pub struct Keys {
    /// A position in [`LISTS`].
    shown: usize,
    cursor: Cursor,
    filter: String,
}

#[derive(Clone, Copy, PartialEq)]
enum List {
    Biggest,
    Hottest,
    Prefixes,
    Queues,
}

struct Row {
    cells: Vec<String>,
    /// Its whole name, its node and whatever else has no column.
    detail: String,
}

impl View for Keys {
    fn title(&self, _: Scene) -> String {
        "Keys and queues".to_owned()
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let inventory = Inventory::of(&scene.diagnosis.history);
        let mut head = Page::new(area.width);
        head.lines.push(self.choices());
        if let Some((seen, coverage)) = inventory.seen.as_ref().zip(words::coverage(&inventory)) {
            let bar = Span::raw(format!("{} ", graph::bar(seen.share, BAR_WIDTH)));
            head.hanging(vec![bar], &coverage, FAINT);
        }
        let [head_height, detail_height] =
            [head.lines.len() as u16, DETAIL_HEIGHT].map(Constraint::Length);
        let [top, body, bottom] =
            Layout::vertical([head_height, Constraint::Fill(1), detail_height]).areas(area);
        put(head.lines, top, frame);

        let list = LISTS[self.shown].0;
        let (headings, mut rows) = list.rows(&inventory);
        if rows.is_empty() {
            let (why, more) = list.why_empty(scene);
            return explain_emptiness(why, &more, body.union(bottom), frame);
        }
        rows.retain(|row| matches(&self.filter, &row.detail));
        let columns: Vec<_> = headings.iter().enumerate().map(column).collect();
        let cells = |row: &Row| row.cells.iter().map(Cell::from).collect();
        let table_rows = rows.iter().map(|row| (row.cells[0].clone(), cells(row))).collect();
        let table = Table { columns: &columns, rows: table_rows, sorted_by: None };
        table.draw(&mut self.cursor, body, frame);
        if let Some(row) = rows.get(self.cursor.position()) {
            let mut page = Page::new(area.width);
            page.say(&row.detail, PLAIN);
            put(page.lines, bottom, frame);
        }
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        let step = match action {
            Action::Right => 1,
            Action::Left => LISTS.len() - 1,
            Action::Refresh | Action::Open => return Some(Effect::Collect(self.need(scene))),
            _ => {
                self.cursor.act(action);
                return None;
            }
        };
        self.shown = (self.shown + step) % LISTS.len();
        self.cursor = Cursor::default();
        None
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        let look = scene.is_live.then_some((Action::Refresh, "look now"));
        [(Action::Right, "other lists")]
            .into_iter()
            .chain(look)
            .chain([(Action::Filter, "filter")])
            .collect()
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

impl Keys {
    fn choices(&self) -> Line<'static> {
        let choice = |(position, (_, name))| match position == self.shown {
            true => Span::styled(format!("[{name}] "), STRONG),
            false => Span::styled(format!(" {name}  "), FAINT),
        };
        LISTS.into_iter().enumerate().map(choice).collect()
    }

    /// The scan comes first, since on many servers it finds the hot keys without MONITOR.
    fn need(&self, scene: Scene) -> Need {
        let may_scan = scene.diagnosis.history.consents.contains(&Consent::Scan);
        match LISTS[self.shown].0 {
            List::Hottest if may_scan => Need::HotKeys,
            List::Queues => Need::Queues,
            _ => Need::Keys,
        }
    }
}

impl List {
    fn rows(self, keys: &Inventory) -> (&'static [&'static str], Vec<Row>) {
        match self {
            Self::Biggest => {
                let rows = keys.big.iter().map(|it| Row::of(words::big(it), &it.address, ""));
                (&words::BIG, rows.collect())
            }
            Self::Hottest => {
                let rows = keys.hot.iter().map(|it| {
                    let more = match it.counter {
                        Some(_) => "The share is a rough estimate, over the past minutes or hours",
                        None => "The share is of that node's work",
                    };
                    Row::of(words::hot(it), &it.address, more)
                });
                (&words::HOT, rows.collect())
            }
            Self::Prefixes => {
                let is_whole = keys.seen.as_ref().is_some_and(|seen| seen.is_whole);
                let more = if is_whole { "" } else { ". The figures are estimates for all keys" };
                let rows = keys.prefixes.iter().map(|it| {
                    Row::of(
                        words::prefix(it),
                        "all nodes",
                        &format!("Types: {}{more}", it.types.join(", ")),
                    )
                });
                (&words::PREFIXES, rows.collect())
            }
            Self::Queues => {
                let rows = keys
                    .queues
                    .iter()
                    .map(|it| Row::of(words::queue(it), &it.address, &words::other_jobs(it)));
                (&words::QUEUES, rows.collect())
            }
        }
    }

    fn why_empty(self, scene: Scene) -> (&'static str, String) {
        let history = &scene.diagnosis.history;
        if scene.is_live && !history.consents.contains(&Consent::Scan) {
            let offer = "Press r to scan them gently. It first says what that costs, and asks.";
            return ("The keys have not been looked at.", offer.to_owned());
        }
        let (need, none) = match self {
            Self::Hottest => return ("No hot key is known.", words::why_no_hot_keys(history)),
            Self::Queues => (Need::Queues, "No job queue was found, and no other list."),
            Self::Biggest | Self::Prefixes => (Need::Keys, "There are no keys."),
        };
        match need.check(history) {
            Ok(_) => (none, String::new()),
            Err(reason) => ("Nothing to show yet.", format!("So far, {reason}.")),
        }
    }
}

impl Row {
    fn of<const N: usize>(cells: [String; N], place: &str, more: &str) -> Self {
        let more = if more.is_empty() { String::new() } else { format!(" {more}.") };
        Self { detail: format!("{} on {place}.{more}", cells[0]), cells: cells.into() }
    }
}

fn column((position, heading): (usize, &&'static str)) -> Column {
    match position == 0 || WORDY_COLUMNS.contains(heading) {
        true => Column::Text(heading),
        false => Column::Number(heading),
    }
}
