//! Waits: the held-versus-waiting graph. Each pool, lock and shared connection is a row, with
//! arrows to what its holders want.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::chooser::{Chooser, style_of, use_of, what_is_missing};
use super::groups::{Groups, doing, pool_name};
use super::resources;
use super::threads::Threads;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::signals::pools::groups::{HolderIndex, Role};
use crate::analysis::signals::pools::{Application, Pool, PoolState, dumps};
use crate::app::console::keys::Action;
use crate::app::console::look::{BAD, FAINT, GOOD, PLAIN, STRONG, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View};
use crate::app::console::widgets::Column::{Number, Text};
use crate::app::console::widgets::{Cell, Cursor, Page, Table, put};
use crate::base::text::counted;
use crate::evidence::process::ThreadGroup;

/// The room that a row takes for everything but the pool's name and its holders.
const FIXED_WIDTH: usize = 24;

#[derive(Default)]
pub struct Waits {
    chooser: Chooser,
    cursor: Cursor,
}

impl View for Waits {
    fn title(&self, scene: Scene) -> String {
        self.chooser.title("Waits", scene)
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let Some((application, process)) = self.chooser.chosen(scene) else {
            return self.chooser.explain_absence(scene, area, frame);
        };
        let mut page = Page::new(area.width);
        let others = resources::rows(scene, application);
        sum_up_locks(&mut page, application);
        sum_up(&mut page, scene, application, process, others.is_empty());
        let head = Constraint::Length((page.lines.len() as u16).min(area.height / 2));
        let [top, bottom] = Layout::vertical([head, Constraint::Fill(1)]).areas(area);
        put(page.lines, top, frame);

        let names = application.pools.iter().map(|pool| scene.short(&pool.name).len()).max();
        let room = usize::from(area.width).saturating_sub(FIXED_WIDTH + names.unwrap_or(0));
        let first = if others.is_empty() { "pool" } else { "waited for" };
        let by_resource =
            [Text(""), Text(first), Number("in use"), Number("waiting"), Text("its holders")];
        let by_stack = [Number("threads"), Text("wait on"), Text("your code")];
        let index = application.holder_index();
        let mut table = Table { columns: &by_resource, rows: Vec::new(), sorted_by: None };
        if index.is_none() && others.is_empty() {
            table.columns = &by_stack;
            table.rows = waiting_groups(process).map(|group| group_row(group, process)).collect();
        }
        table.rows.extend(others.into_iter().map(|row| (row.key, row.cells)));
        if let Some(index) = &index {
            let pools = application.pools.iter();
            table.rows.extend(pools.map(|pool| pool_row(scene, application, index, pool, room)));
        }
        if !table.rows.is_empty() {
            table.draw(&mut self.cursor, bottom, frame);
        }
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        self.cursor.act(action);
        self.chooser.act(action, scene);
        let (application, process) =
            self.chooser.chosen(scene).filter(|_| action == Action::Open)?;
        if let Some(row) =
            resources::rows(scene, application).into_iter().nth(self.cursor.position())
        {
            return Some(Threads::open_groups(row.title, process.language, row.threads));
        }
        if application.holders.is_some() {
            return Some(Groups::open(application, self.cursor.key()?));
        }
        let group = waiting_groups(process).nth(self.cursor.position())?;
        let threads = group.threads.iter().map(|name| (name.as_str(), &group.frames[..]));
        Some(Threads::open("Waiting for a connection".to_owned(), process.language, threads))
    }

    fn process(&self, scene: Scene) -> Option<String> {
        self.chooser.source(scene).cloned()
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        self.chooser.hints(scene, "threads")
    }
}

fn sum_up(
    page: &mut Page,
    scene: Scene,
    application: &Application,
    process: &ProcessHistory,
    is_alone: bool,
) {
    let waiting =
        format!("{} waiting for a connection", counted(application.waiting as usize, "thread"));
    match &application.deadlock {
        Some(lock) => {
            let verdict = if lock.is_proved { "Deadlock, proved" } else { "Deadlock, likely" };
            let (threads, pools) =
                (counted(lock.threads, "thread"), counted(lock.pools.len(), "pool"));
            page.say(&format!("{verdict}: {threads} on {pools}, whose holders all wait too."), BAD)
        }
        None if !application.leaking.is_empty() => {
            page.say(&format!("Leak: connections that no thread holds; {waiting}."), BAD)
        }
        None if application.waiting > 0 => page.say(&format!("{waiting}."), WARY),
        None if !is_alone => page,
        None if process.dumps.is_empty() && process.pools.is_empty() => {
            page.say("The threads are not known.", STRONG)
        }
        None => page.say("No thread is waiting for a connection.", GOOD),
    };
    if let Some(site) = application.call_site.as_ref().filter(|_| application.waiting > 0) {
        page.field("your code", site, PLAIN);
    }
    if let Some(cycle) = application.deadlock.as_ref().map(|lock| &lock.cycle) {
        let start = cycle.first().map_or("", |link| scene.short(&link.pool));
        let links =
            cycle.iter().map(|link| format!(" ─{}─▶ {}", link.threads, scene.short(&link.next)));
        page.field("● cycle", &format!("{start}{}", links.format("")), STRONG);
    }
    if let Some(doubt) = &application.holders_doubt {
        page.field("in doubt", doubt, WARY);
    }
    match process.holders.as_ref().filter(|_| application.holders.is_some()) {
        Some(_) if application.deadlock.is_some() => page.gap(),
        Some(holders) => page.say(&format!("Holders as of {}.", holders.at.time_of_day()), FAINT),
        None if !is_alone && !process.pools.is_empty() => page,
        None => page.text(&what_is_missing(scene, process)),
    };
    page.gap();
}

fn sum_up_locks(page: &mut Page, application: &Application) {
    if let Some(cycle) = &application.lock_cycle {
        let certainty = if cycle.is_proved { "proved" } else { "likely" };
        let threads = counted(cycle.threads, "thread");
        page.say(&format!("Deadlock, {certainty}: {threads} can never go on."), BAD);
        let names = cycle.links.iter().chain(cycle.links.first()).map(|link| &link.name);
        page.field("● cycle", &names.format(" ─▶ ").to_string(), STRONG);
    } else if let Some(lock) = application.locks.first() {
        let threads = counted(lock.waiting as usize, "thread");
        page.say(&format!("{threads} waiting for {}.", lock.name), WARY);
        if let Some(site) = &lock.call_site {
            page.field("your code", site, PLAIN);
        }
    }
    if let Some(connection) = application.queued_connections().next() {
        let commands = counted(connection.queued as usize - 1, "command");
        page.say(&format!("{commands} on a shared connection, {}.", connection.head_words()), WARY);
        if let Some(site) = connection.sites.first() {
            page.field("waiting at", &site.call_site, PLAIN);
        }
    } else if application.calls.lasting > 0 {
        let threads = counted(application.calls.lasting, "thread");
        page.say(&format!("{threads} in a call to Redis in both of the last two dumps."), PLAIN);
    }
}

fn pool_row(
    scene: Scene,
    application: &Application,
    holder_index: &HolderIndex,
    pool: &Pool,
    room: usize,
) -> (String, Vec<Cell>) {
    let mut links = application.deadlock.iter().flat_map(|lock| &lock.cycle);
    let is_in_cycle = links.any(|link| Some(link.place) == pool.place)
        || application.deadlock.is_none() && pool.fate == PoolState::Deadlocked;
    let groups = pool.place.map(|place| holder_index.groups(place)).unwrap_or_default();
    let wants = groups.iter().filter_map(|group| match group.role {
        Role::HoldsAndWants(place) => {
            Some((pool_name(scene, application, place), group.threads.len()))
        }
        _ => None,
    });
    let wants = arrows(&wants.collect_vec(), room);
    let others = groups.iter().filter_map(|group| match group.role {
        Role::Holds(activity) => Some(format!("{} {}", group.threads.len(), doing(activity))),
        _ => None,
    });
    let doubts = pool
        .connections
        .iter()
        .flat_map(|it| [(it.unheld, "with no holder"), (it.ambiguous, "holder unclear")]);
    let doubts =
        doubts.filter(|&(count, _)| count > 0).map(|(count, kind)| format!("{count} {kind}"));
    let cells = vec![
        Cell(if is_in_cycle { "●" } else { "" }.to_owned(), BAD),
        Cell(scene.short(&pool.name).to_owned(), style_of(pool.fate)),
        use_of(pool).into(),
        pool.waiters.to_string().into(),
        // What breaks a proof comes first, since a long row is cut.
        doubts.chain(others).chain(wants).join(", ").into(),
    ];
    (pool.reading.id.clone(), cells)
}

/// As many of the wanted pools as fit, and how many holders want some other.
fn arrows(wanted: &[(&str, usize)], room: usize) -> Option<String> {
    let with_first = |shown: usize| {
        let named = wanted[..shown].iter().map(|(pool, threads)| format!("{pool} x{threads}"));
        let rest: usize = wanted[shown..].iter().map(|(_, threads)| threads).sum();
        format!("─▶ {}", named.chain((rest > 0).then(|| format!("others x{rest}"))).join("  "))
    };
    (1..=wanted.len()).rev().map(with_first).find_or_last(|text| text.chars().count() <= room)
}

fn waiting_groups(process: &ProcessHistory) -> impl Iterator<Item = &ThreadGroup> {
    process.dumps.back().into_iter().flat_map(|dump| dumps::waiters(&dump.value, process.language))
}

fn group_row(group: &ThreadGroup, process: &ProcessHistory) -> (String, Vec<Cell>) {
    let cells = vec![
        group.threads.len().to_string().into(),
        group
            .waiting_on
            .as_ref()
            .map_or("a pool".to_owned(), |lock| format!("pool {}", tail(lock)))
            .into(),
        process.language.read(&group.frames).call_site().unwrap_or_default().into(),
    ];
    (group.threads.first().cloned().unwrap_or_default(), cells)
}

/// The end of an address is enough to tell pools apart.
fn tail(address: &str) -> &str {
    address.get(address.len().saturating_sub(8)..).unwrap_or(address)
}
