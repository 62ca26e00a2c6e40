use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Pools, Waits};
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::playbook::PlaybookSet;
use crate::app::console::keys::Action;
use crate::app::console::view::{Effect, Scene, View};
use crate::base::clock::Timestamp;
use crate::evidence::process::{Holders, Message, Pool, PoolHolders, Thread};
use crate::evidence::{Evidence, Record};

/// Twelve pools of 20. Threads 0 to 239 hold a connection each, and all 400 wait.
fn incident() -> Holders {
    let awaited = |thread: u64| (thread / 20 + 1 + thread % 20 / 3) % 12;
    let pool = |number: u64| {
        let waiting = (0..400).filter(|&thread| awaited(thread) == number).collect_vec();
        let (id, node) = (number.to_string(), Some(format!("n:{}", 7001 + number)));
        let waiters = waiting.len() as u64;
        PoolHolders {
            pool: Pool { id, node, max: Some(20), in_use: 20, waiters, ..Pool::default() },
            connections: (0..20).map(|place| vec![number * 20 + place]).collect(),
            waiting,
            moved: false,
        }
    };
    Holders {
        pools: (0..12).map(pool).collect(),
        threads: (0..400)
            .map(|id| Thread { id, name: format!("rpc-{id}"), stack: Some(0) })
            .collect(),
        stacks: vec![vec!["com.shop.Cache.batchGet(Cache.java:88)".to_owned()]],
        ..Holders::default()
    }
}

fn diagnosis(later: Option<Message>) -> Diagnosis {
    let holders = incident();
    let pools = Message::Pools { pools: holders.pools.iter().map(|it| it.pool.clone()).collect() };
    let mut diagnosis = Diagnosis::new(PlaybookSet::default());
    for message in [pools, Message::Holders(holders)].into_iter().chain(later) {
        let evidence = Evidence::Process { source: "pid 1".to_owned(), message };
        diagnosis.ingest(Record { at: Timestamp(0), evidence });
    }
    diagnosis.finish();
    diagnosis
}

/// What an 80x24 terminal leaves to a view, after smaller sizes have been drawn too.
fn screen(view: &mut dyn View, scene: Scene) -> String {
    let draw = |(width, height)| {
        let mut frame = Buffer::empty(Rect::new(0, 0, width, height));
        view.draw(scene, frame.area, &mut frame);
        let rows = frame.content.chunks(usize::from(width).max(1));
        rows.map(|row| row.iter().map(|cell| cell.symbol()).join("")).join("\n")
    };
    [(0, 0), (1, 1), (20, 3), (300, 80), (78, 20)].map(draw).into_iter().next_back().unwrap()
}

fn opened(view: &mut dyn View, scene: Scene) -> Box<dyn View> {
    let Some(Effect::Open(next)) = view.act(Action::Open, scene) else { panic!("nothing opened") };
    next
}

#[test]
fn four_hundred_threads_on_twelve_pools_fit_and_lead_to_their_stack() {
    let diagnosis = diagnosis(None);
    let scene = Scene { diagnosis: &diagnosis, is_live: true, trial: None };
    assert_eq!(screen(&mut Pools::default(), scene).matches("deadlocked").count(), 12);

    let mut waits = Waits::default();
    let graph = screen(&mut waits, scene);
    assert!(
        graph.contains("Deadlock, proved: 400 threads on 12 pools") && graph.contains("● cycle")
    );
    assert!(graph.matches("20/20").count() == 12 && !graph.contains('…'), "{graph}");

    let mut groups = opened(&mut waits, scene);
    assert!(screen(&mut *groups, scene).contains("3  hold it, wait for n:7002"));
    let stack = screen(&mut *opened(&mut *groups, scene), scene);
    assert!(stack.contains("rpc-0 rpc-1 rpc-2") && stack.contains("▶ com.shop.Cache.batchGet:88"));
}

#[test]
fn a_lost_agent_shows_its_reason_and_none_of_its_stale_pools() {
    let diagnosis = diagnosis(Some(Message::Lost { reason: "Connection closed".to_owned() }));
    let shown =
        screen(&mut Waits::default(), Scene { diagnosis: &diagnosis, is_live: true, trial: None });
    assert!(
        shown.contains("lost") && shown.contains("Connection closed") && !shown.contains("20/20")
    );
}
