//! Callers: who sends the load, heaviest first, and how sure those figures are.

mod connections;

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use crate::analysis::callers::{self, Basis, Caller, Grouping, Identity};
use crate::analysis::history::History;
use crate::analysis::playbook::need::Need;
use crate::analysis::signals::ratio;
use crate::app::console::keys::Action;
use crate::app::console::look::{FAINT, PLAIN, WARY};
use crate::app::console::view::{Effect, Hint, Question, Scene, View, matches};
use crate::app::console::widgets::Column::{Number, Text};
use crate::app::console::widgets::{
    Cell, Column, Cursor, Page, Table, explain_emptiness, put, rule,
};
use crate::base::text;
use crate::evidence::keyspace::Probe;
use crate::evidence::server::{self, ClientGroup, LIST_PUT_OFF};
use connections::Connections;

const COLUMNS: [Column; 7] = [
    Text("application"),
    Text("host"),
    Number("calls/s"),
    Number("share"),
    Number("in/s"),
    Number("out/s"),
    Number("conns"),
];
/// The columns that `s` goes through.
const SORTABLE: [usize; 4] = [2, 4, 5, 6];
const LARGE_BUFFER: u64 = 1 << 20;
const MOST_ROWS_BELOW: u16 = 10;

#[derive(Default)]
pub struct Callers {
    cursor: Cursor,
    grouping: Grouping,
    order: usize,
    filter: String,
}

impl View for Callers {
    fn title(&self, scene: Scene) -> String {
        let history = &scene.diagnosis.history;
        let lists = history.answering().filter_map(|(_, node)| node.client_lists.back());
        let age = lists.map(|list| history.now.seconds_since(list.at)).fold(0.0, f64::max);
        let age = (age > 10.0).then(|| format!(" (listed up to {} ago)", text::duration(age)));
        let by = match self.grouping {
            Grouping::Caller => "",
            Grouping::Application => ", by application",
            Grouping::Host => ", by host",
        };
        format!("Callers of all nodes{by}{}", age.unwrap_or_default())
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let history = &scene.diagnosis.history;
        let mut callers = callers::of(history, self.grouping);
        if callers.is_empty() {
            let (why, more) = match Need::Clients.check(history) {
                Ok(_) => (
                    "No client is connected but rediag.",
                    "The application's connections will appear here.".to_owned(),
                ),
                Err(reason) => (
                    "The clients have not been listed.",
                    format!("Because {reason}.{}", how_to_list(scene)),
                ),
            };
            return explain_emptiness(why, &more, area, frame);
        }
        let mut page = Page::new(area.width);
        say_how_it_is_known(&callers, scene, &mut page);
        callers.retain(|caller| matches(&self.filter, &key(caller.identity)));
        let figure = |it: &Caller| {
            [it.per_second, it.bytes_in, it.bytes_out, Some(it.connections() as f64)][self.order]
                .unwrap_or(0.0)
        };
        callers.sort_by(|left, right| figure(right).total_cmp(&figure(left)));

        let room = area.height - (area.height / 2).min(MOST_ROWS_BELOW);
        let heights =
            [Constraint::Length((callers.len() + 1).min(room.into()) as u16), Constraint::Fill(1)];
        let [list, below] = Layout::vertical(heights).areas(area);
        let rows = callers.iter().map(|caller| row(caller, history)).collect();
        let table = Table { columns: &COLUMNS, rows, sorted_by: Some(SORTABLE[self.order]) };
        table.draw(&mut self.cursor, list, frame);
        if let Some(caller) = callers.get(self.cursor.position()) {
            page.lines.push(rule(&caller.identity.label(), area.width));
            describe(caller, scene, &mut page);
        }
        put(page.lines, below, frame);
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        match action {
            Action::Open => {
                let callers = callers::of(&scene.diagnosis.history, self.grouping);
                let selected = self.cursor.key()?;
                let caller = callers.iter().find(|it| key(it.identity) == selected)?;
                return Some(Effect::Open(Box::new(Connections::of(
                    caller.identity,
                    self.grouping,
                ))));
            }
            Action::Refresh if is_list_put_off(scene) => return Some(Effect::Ask(ask_to_list())),
            Action::Refresh => return Some(Effect::Collect(Need::Callers)),
            Action::Sort => self.order = (self.order + 1) % SORTABLE.len(),
            Action::Measure => self.grouping = self.next_grouping().0,
            _ => self.cursor.act(action),
        }
        None
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        let measure = scene.is_live.then_some((Action::Refresh, "measure"));
        let rest = [
            (Action::Measure, self.next_grouping().1),
            (Action::Sort, "sort"),
            (Action::Filter, "filter"),
        ];
        [(Action::Open, "connections")].into_iter().chain(measure).chain(rest).collect()
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

impl Callers {
    fn next_grouping(&self) -> (Grouping, &'static str) {
        match self.grouping {
            Grouping::Caller => (Grouping::Application, "by name"),
            Grouping::Application => (Grouping::Host, "by host"),
            Grouping::Host => (Grouping::Caller, "by both"),
        }
    }
}

/// `web on 10.0.0.7 sends 83%`, if that has been measured and there is another caller.
pub fn heaviest(history: &History) -> Option<String> {
    if !callers::has_measurements(history) {
        return None;
    }
    let callers = callers::of(history, Grouping::Caller);
    let [first, _, ..] = &callers[..] else { return None };
    let share =
        first.share.filter(|_| first.basis != Basis::Estimate && !first.identity.is_unlisted())?;
    Some(format!("{} sends {}", first.identity.label(), text::percent(share)))
}

/// A node with thousands of clients is listed late, since that holds it up.
fn is_list_put_off(scene: Scene) -> bool {
    let nodes = scene.diagnosis.history.answering();
    let mut reasons = nodes.filter_map(|(_, node)| node.unanswered.get(&server::Question::Clients));
    scene.is_live && reasons.any(|reason| reason.contains(LIST_PUT_OFF))
}

fn how_to_list(scene: Scene) -> &'static str {
    if is_list_put_off(scene) { " Press r to list the clients now." } else { "" }
}

fn ask_to_list() -> Question {
    Question {
        title: "List the clients now?".to_owned(),
        text: "CLIENT LIST holds a node up for 50 to 100 ms for each 10,000 clients.".to_owned(),
        choices: vec![
            ("No".to_owned(), None),
            ("Yes, once".to_owned(), Some(Effect::Collect(Need::Clients))),
        ],
    }
}

fn key(Identity { host, name, library }: Identity) -> String {
    format!("{host} {name} {library}")
}

fn marked(is_estimate: bool, text: String) -> String {
    if is_estimate { format!("~{text}") } else { text }
}

fn row<'a>(caller: &Caller<'a>, history: &'a History) -> (String, Vec<Cell>) {
    let Identity { host, name, library } = caller.identity;
    let hosts = caller.groups.iter().map(|(_, group)| group.host.as_str()).unique().collect_vec();
    let names = caller.groups.iter().map(|(_, group)| group.name.as_str()).unique().collect_vec();
    let application = match (name, library, &names[..]) {
        _ if caller.identity.is_unlisted() => "(not listed)".to_owned(),
        ("", "", []) => "(brief connections)".to_owned(),
        ("", "", [""]) => programs(caller, history).unwrap_or("(no name)".to_owned()),
        ("", "", &[only]) | ("", only, &([] | [""])) => only.to_owned(),
        ("", "", several) => text::counted(several.len(), "name"),
        _ => name.to_owned(),
    };
    let host = match hosts[..] {
        [] => host.to_owned(),
        [only] => only.to_owned(),
        _ => text::counted(hosts.len(), "host"),
    };
    let figure = |value: Option<f64>, show: fn(f64) -> String| match value {
        Some(value) => marked(caller.basis == Basis::Estimate, show(value)).into(),
        None => Cell("-".to_owned(), FAINT),
    };
    let cells = vec![
        application.into(),
        host.into(),
        figure(caller.per_second, text::compact),
        figure(caller.share, text::percent),
        figure(caller.bytes_in, text::bytes),
        figure(caller.bytes_out, text::bytes),
        text::compact(caller.connections() as f64).into(),
    ];
    (key(caller.identity), cells)
}

/// Of the watched processes that own its connections.
fn programs<'a>(caller: &Caller<'a>, history: &'a History) -> Option<String> {
    let processes = caller.processes(history);
    let known: usize = processes.iter().map(|it| it.connections).sum();
    let mut names = processes.into_iter().map(|it| it.name).unique().collect_vec();
    let has_others = known > 0 && known < caller.kept_connections(history).len();
    names.extend(has_others.then(|| "others".to_owned()));
    (known > 0).then(|| text::listed(&names, 2))
}

fn say_how_it_is_known(callers: &[Caller], scene: Scene, page: &mut Page) {
    let history = &scene.diagnosis.history;
    let notable = callers.iter().filter(|it| it.share.is_none_or(|share| share >= 0.01));
    let sample = history.samples.current(Probe::Callers, history.now);
    let refusal = sample.iter().flat_map(|it| &it.value.nodes).find_map(|it| it.problem.as_ref());
    let has_counters =
        callers.iter().flat_map(|it| &it.groups).any(|(_, group)| group.pace.is_some());
    let cure = match refusal {
        Some(problem) => format!(" They could not be measured: {problem}."),
        None if scene.is_live => " Press r to measure them with a second of MONITOR.".to_owned(),
        None => String::new(),
    };
    match notable.map(|it| it.basis).max() {
        _ if is_list_put_off(scene) => page.say(how_to_list(scene).trim(), WARY),
        _ if callers.iter().all(|it| it.per_second <= Some(0.0)) => page,
        Some(Basis::Counters) | None => {
            page.say("Measured by each connection's own counters.", FAINT)
        }
        Some(Basis::Monitor) => {
            let heard =
                history.answering().filter_map(|(_, node)| Some(node.heard.as_ref()?.at)).max();
            let at = heard.unwrap_or(history.now).time_of_day();
            page.say(
                &format!("Shares are from a second of MONITOR at {at}, which shows no replies."),
                FAINT,
            )
        }
        Some(Basis::Estimate) if has_counters => page.say(
            "~ marks an estimate from each connection's whole life, until a second list.",
            WARY,
        ),
        Some(Basis::Estimate) => page.say(
            &format!("~ marks a guess: callers that ran the same command last look alike.{cure}"),
            WARY,
        ),
    };
}

fn describe<'a>(caller: &Caller<'a>, scene: Scene<'a>, page: &mut Page) {
    if caller.identity.is_unlisted() {
        page.text(&match Need::Clients.check(&scene.diagnosis.history) {
            Err(reason) => format!("Nobody is known to send this, because {reason}."),
            Ok(_) => "CLIENT LIST shows no connection that sends this. They may be too brief to be listed; MONITOR would show their host.".to_owned(),
        });
    }
    let mix = caller.mix().into_iter().map(|(name, calls)| {
        let share = ratio(calls, caller.per_second.unwrap_or(0.0)).min(1.0);
        format!(
            "{} {}",
            text::command_name(name),
            marked(caller.is_mix_estimated(), text::percent(share))
        )
    });
    let mix = mix.collect_vec();
    if !mix.is_empty() {
        page.field("Commands", &text::listed(&mix, 6), PLAIN);
    } else if !caller.groups.is_empty() {
        page.field("Last ran", &tally(caller, |_, it| text::command_name(&it.last_command)), PLAIN);
    }
    let processes = caller.processes(&scene.diagnosis.history).into_iter().map(|it| {
        let pid = it.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
        let calls = it.per_second.map(|calls| format!(" {}/s", text::compact(calls)));
        format!("{}{pid}{}", it.name, calls.unwrap_or_default())
    });
    let processes = processes.collect_vec();
    if !processes.is_empty() {
        page.field("Processes", &text::listed(&processes, 4), PLAIN);
    }
    let groups = || caller.groups.iter().map(|(_, group)| *group);
    let Some(most_idle) = groups().map(|it| it.most_idle_s).max() else { return };
    let total = |part: fn(&ClientGroup) -> u64| groups().map(part).fold(0, u64::saturating_add);
    let blocked = total(|it| if it.flags.contains('b') { it.count } else { 0 });
    let state = format!(
        "{} active, {blocked} blocked; idle for up to {}",
        total(|it| it.active),
        text::duration(most_idle as f64)
    );
    page.field("Conns", &state, PLAIN);
    for (bytes, what) in [
        (total(|it| it.output_bytes), "of replies wait for this caller to read them"),
        (total(|it| it.query_bytes), "of its commands wait for the server to run them"),
    ] {
        if bytes >= LARGE_BUFFER / 16 {
            let style = if bytes >= LARGE_BUFFER { WARY } else { PLAIN };
            page.field("Backlog", &format!("{} {what}", text::bytes(bytes as f64)), style);
        }
    }
    page.field("Nodes", &tally(caller, |node, _| scene.short(node).to_owned()), PLAIN);
    let details = [
        ("Library", groups().map(|it| &it.library).collect_vec()),
        ("User", groups().map(|it| &it.user).collect_vec()),
    ];
    for (label, names) in details {
        let names = names.into_iter().filter(|name| !name.is_empty()).unique().collect_vec();
        if !names.is_empty() {
            page.field(label, &text::listed(&names, 3), PLAIN);
        }
    }
}

/// `GET x12, SET x3`
fn tally(caller: &Caller, name: impl Fn(&str, &ClientGroup) -> String) -> String {
    let named = caller.groups.iter().map(|(node, group)| (name(node, group), group.count));
    let counts = named.into_grouping_map().sum().into_iter();
    let largest_first =
        counts.sorted_by_key(|(name, count)| (std::cmp::Reverse(*count), name.clone()));
    text::listed(&largest_first.map(|(name, count)| format!("{name} x{count}")).collect_vec(), 4)
}
