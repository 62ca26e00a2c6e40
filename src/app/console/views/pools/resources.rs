//! The rows of Waits for locks, shared connections and calls, which open straight on their threads.

use crate::analysis::signals::pools::Application;
use crate::analysis::signals::pools::calls::CallPlace;
use crate::analysis::signals::pools::locks::{HolderState, Lock};
use crate::analysis::signals::pools::shared::SharedConnection;
use crate::app::console::look::{BAD, PLAIN, WARY};
use crate::app::console::view::Scene;
use crate::app::console::widgets::Cell;
use crate::evidence::process::ThreadGroup;

/// A longer key would push the rest of its row off an 80-column screen.
const LONGEST_NAME: usize = 24;

pub struct Row {
    pub key: String,
    pub cells: Vec<Cell>,
    pub title: String,
    /// The holder first.
    pub threads: Vec<ThreadGroup>,
}

pub fn rows(scene: Scene, application: &Application) -> Vec<Row> {
    let locks = application.locks.iter().enumerate();
    let mut rows: Vec<Row> = locks.map(|(at, lock)| lock_row(application, at, lock)).collect();
    let connections = application.queued_connections();
    rows.extend(connections.map(|connection| connection_row(scene, connection)));
    // A connection's row has the same threads, and says more.
    if application.queued_connections().next().is_none() && application.calls.lasting > 0 {
        rows.extend(application.calls.places.iter().map(call_row));
    }
    rows.extend(application.calls.subscribing.iter().map(call_row));
    rows
}

fn lock_row(application: &Application, position: usize, lock: &Lock) -> Row {
    let link = application.link_from_lock(position);
    let is_in_cycle = link.is_some();
    let holder = match link {
        Some(link) => format!("{} ─▶ {}", link.holder, link.next),
        None => lock.holder_words(),
    };
    let state = lock.holder.as_ref().map(|holder| holder.state);
    let has_gone = matches!(state, Some(HolderState::Ended | HolderState::Idle));
    let mut threads = Vec::new();
    if let Some(holder) = lock.holder.as_ref().filter(|holder| !holder.frames.is_empty()) {
        threads.push(ThreadGroup {
            threads: vec![format!("{} (the holder)", holder.name.as_deref().unwrap_or_default())],
            frames: holder.frames.clone(),
            ..ThreadGroup::default()
        });
    }
    threads.extend(lock.threads.iter().cloned());
    let cells = vec![
        Cell(if is_in_cycle { "●" } else { "" }.to_owned(), BAD),
        Cell(clipped(&lock.name), if is_in_cycle || has_gone { BAD } else { WARY }),
        "lock".to_owned().into(),
        lock.waiting.to_string().into(),
        holder.into(),
    ];
    let key = format!("lock {} {}", lock.name, lock.call_site.as_deref().unwrap_or_default());
    Row { key, cells, title: format!("Waiting for {}", lock.name), threads }
}

fn connection_row(scene: Scene, connection: &SharedConnection) -> Row {
    let node = connection.address.as_deref().map_or("a node", |address| scene.short(address));
    let cells = vec![
        String::new().into(),
        Cell(node.to_owned(), if connection.is_blocking { BAD } else { WARY }),
        "shared".to_owned().into(),
        (connection.queued - 1).to_string().into(),
        connection.head_words().into(),
    ];
    let title = format!("On the shared connection to {node}");
    let threads = connection.head_thread.iter().chain(&connection.threads).cloned().collect();
    Row { key: connection.id.clone(), cells, title, threads }
}

fn call_row(place: &CallPlace) -> Row {
    let site = place.call_site.clone().unwrap_or_default();
    let cells = vec![
        String::new().into(),
        Cell(clipped(&place.call), PLAIN),
        "call".to_owned().into(),
        place.threads.to_string().into(),
        site.clone().into(),
    ];
    let key = format!("call {} {site}", place.call);
    Row { key, cells, title: format!("In {}", place.call), threads: place.groups.clone() }
}

/// The end of a name is what tells it from its neighbours.
fn clipped(name: &str) -> String {
    match name.chars().count().checked_sub(LONGEST_NAME) {
        Some(excess @ 1..) => format!("…{}", name.chars().skip(excess + 1).collect::<String>()),
        _ => name.to_owned(),
    }
}
