//! One walk of every playbook. It needs nothing of the diagnosis while it runs, so a large one can
//! run on a thread of its own.

use std::sync::Arc;

use super::rota::Rota;
use crate::analysis::history::History;
use crate::analysis::playbook::outcome::Walk;
use crate::analysis::playbook::{Playbook, PlaybookSet, Walker};
use crate::analysis::signals::Signals;

pub struct Assessment {
    pub(super) history: Arc<History>,
    pub(super) playbook_set: PlaybookSet,
    pub(super) rota: Rota,
    pub(super) earlier: Arc<Vec<Walk>>,
}

pub struct Assessed {
    pub(super) signals: Signals,
    pub(super) walks: Vec<Walk>,
    pub(super) rota: Rota,
}

impl Assessment {
    pub fn run(self) -> Assessed {
        let Self { history, playbook_set, mut rota, earlier } = self;
        let signals = Signals::of(&history);
        let mut walker = Walker::new(&history, &signals);
        let playbooks = applicable(&playbook_set, &history);
        let walks = rota.walks(&history, &mut walker, playbooks, Arc::unwrap_or_clone(earlier));
        Assessed { signals, walks, rota }
    }
}

/// Those that apply to this kind of source.
pub fn applicable<'a>(
    all: &'a PlaybookSet,
    history: &History,
) -> impl Iterator<Item = &'a Playbook> + use<'a> {
    let is_watched = history.is_watched();
    all.playbooks().filter(move |it| !(is_watched && it.only_for_files))
}
