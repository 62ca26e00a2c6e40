//! One pool's threads, grouped by what they hold and want.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::chooser::{application, use_of};
use super::threads::Threads;
use crate::analysis::signals::pools::groups::{Group, HolderIndex, Role};
use crate::analysis::signals::pools::{Application, Pool};
use crate::app::console::keys::Action;
use crate::app::console::look::{PLAIN, STRONG};
use crate::app::console::view::{Effect, Hint, Scene, View};
use crate::app::console::widgets::Column::{Number, Text};
use crate::app::console::widgets::{Cursor, Page, Table, explain_emptiness, put};
use crate::evidence::waits::{Resource, ResourceKind};
use crate::runtime::stack::Activity;

pub struct Groups {
    source: String,
    pool: String,
    cursor: Cursor,
}

impl Groups {
    pub fn open(application: &Application, pool: &str) -> Effect {
        let (source, pool) = (application.source.clone(), pool.to_owned());
        Effect::Open(Box::new(Self { source, pool, cursor: Cursor::default() }))
    }

    fn pool<'a>(&self, scene: Scene<'a>) -> Option<(&'a Application, &'a Pool)> {
        let application = application(scene, &self.source)?;
        Some((application, application.pools.iter().find(|pool| pool.reading.id == self.pool)?))
    }

    fn groups<'a>(&self, scene: Scene<'a>) -> Option<(HolderIndex<'a>, Vec<Group<'a>>)> {
        let (application, pool) = self.pool(scene)?;
        let holder_index = application.holder_index()?;
        let groups = holder_index.groups(pool.place?);
        Some((holder_index, groups))
    }
}

impl View for Groups {
    fn title(&self, scene: Scene) -> String {
        format!("Pool {}", self.pool(scene).map_or(&self.pool, |(_, pool)| &pool.name))
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let Some(((application, pool), (holder_index, groups))) =
            self.pool(scene).zip(self.groups(scene))
        else {
            let advice = if scene.is_live { "Press r to look for them." } else { "" };
            return explain_emptiness("This pool's holders are not known.", advice, area, frame);
        };
        let mut page = Page::new(area.width);
        page.say(
            &format!("{} in use, {} waiting: {}", use_of(pool), pool.waiters, pool.fate),
            STRONG,
        );
        let counts = pool.connections.clone().unwrap_or_default();
        let (held, ambiguous, unheld) = (counts.held, counts.ambiguous, counts.unheld);
        let doubts = [(ambiguous, "held by one of several threads"), (unheld, "with no holder")];
        let doubts = doubts.iter().filter(|(count, _)| *count > 0);
        let doubts: String = doubts.map(|(count, what)| format!(", {count} {what}")).collect();
        page.say(&format!("Lent out at the last look: {held} with a known holder{doubts}."), PLAIN)
            .gap();
        let [top, bottom] =
            Layout::vertical([Constraint::Length(page.lines.len() as u16), Constraint::Fill(1)])
                .areas(area);
        put(page.lines, top, frame);

        let row = |group: &Group| {
            let threads = group.threads.iter().map(|thread| thread.id);
            let site = holder_index.call_site(threads).unwrap_or_default();
            let role = describe(scene, application, group.role);
            (role.clone(), vec![group.threads.len().to_string().into(), role.into(), site.into()])
        };
        let columns = [Number("threads"), Text("that"), Text("your code")];
        Table { columns: &columns, rows: groups.iter().map(row).collect(), sorted_by: None }.draw(
            &mut self.cursor,
            bottom,
            frame,
        );
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        self.cursor.act(action);
        let (holder_index, groups) = self.groups(scene).filter(|_| action == Action::Open)?;
        let threads = groups.get(self.cursor.position())?.threads.iter();
        let title = format!("{}: threads that {}", self.title(scene), self.cursor.key()?);
        Some(Threads::open(
            title,
            holder_index.language,
            threads.map(|thread| (thread.name.as_str(), holder_index.frames(thread.id))),
        ))
    }

    fn process(&self, _: Scene) -> Option<String> {
        Some(self.source.clone())
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![(Action::Open, "threads and stack"), (Action::Down, "move")]
    }
}

/// Of the resource at that place in the snapshot.
pub fn pool_name<'a>(scene: Scene, application: &'a Application, place: usize) -> &'a str {
    let pool = application.pools.iter().find(|pool| pool.place == Some(place));
    let resource = application.holders.as_ref().and_then(|graph| graph.resources.get(place));
    match (pool, resource) {
        (Some(pool), _) => scene.short(&pool.name),
        (None, Some(Resource { key: Some(key), .. })) => key,
        (None, Some(Resource { kind: ResourceKind::Lock, .. })) => "a lock",
        (None, Some(Resource { kind: ResourceKind::SharedConnection, .. })) => {
            "a shared connection"
        }
        (None, _) => "a closed pool",
    }
}

/// For a holder that is in no pool's queue.
pub fn doing(activity: Activity) -> &'static str {
    match activity {
        Activity::OnNetwork => "awaiting a reply",
        Activity::Listening { .. } => "awaiting messages",
        Activity::InClient | Activity::Waiting { .. } => "in the client",
        Activity::Elsewhere => "in other code",
        Activity::Unknown => "not queueing",
    }
}

fn describe(scene: Scene, application: &Application, role: Role) -> String {
    match role {
        Role::HoldsAndWants(place) => {
            format!("hold it, wait for {}", pool_name(scene, application, place))
        }
        Role::Holds(activity) => format!("hold it, {}", doing(activity)),
        Role::MayHold => "might hold it; not certain".to_owned(),
        Role::WaitsHolding => "wait for it, hold others".to_owned(),
        Role::Waits => "wait for it, hold none".to_owned(),
    }
}
