//! The one table of keys. The footer, the help screen and the manual page are made from it.

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
    Open,
    Back,
    ShowTab(usize),
    NextTab,
    PreviousTab,
    Filter,
    Sort,
    Measure,
    Symptom,
    Attach,
    Refresh,
    Instances,
    Playbooks,
    Verify,
    Timeline,
    Note,
    FixDeployed,
    Copy,
    Export,
    Pause,
    StepBack,
    StepForward,
    JumpBack,
    JumpForward,
    PreviousFinding,
    NextFinding,
    Slower,
    Faster,
    Help,
    Quit,
}

struct Binding {
    label: &'static str,
    help: &'static str,
    keys: &'static [(KeyCode, Action)],
}

const fn bind(
    label: &'static str,
    help: &'static str,
    keys: &'static [(KeyCode, Action)],
) -> Binding {
    Binding { label, help, keys }
}

#[rustfmt::skip]
const BINDINGS: &[Binding] = {
    use Action::*;
    use KeyCode as Key;
    &[
        bind("↑↓", "move or scroll (also k j)", &[(Key::Up, Up), (Char('k'), Up), (Key::Down, Down), (Char('j'), Down)]),
        bind("←→", "column or step (also h l)", &[(Key::Left, Left), (Char('h'), Left), (Key::Right, Right), (Char('l'), Right)]),
        bind("pgup pgdn", "a page up, down", &[(Key::PageUp, PageUp), (Key::PageDown, PageDown)]),
        bind("home end", "first, last (also g G)", &[(Key::Home, First), (Char('g'), First), (Key::End, Last), (Char('G'), Last)]),
        bind("enter", "open, or go on", &[(Key::Enter, Open)]),
        bind("esc", "go back, or stop sampling", &[(Key::Esc, Back)]),
        bind("1-9 tab", "switch view", &[(Key::Tab, NextTab), (Key::BackTab, PreviousTab)]),
        bind("/", "filter", &[(Char('/'), Filter)]),
        bind("s", "sort", &[(Char('s'), Sort)]),
        bind("m", "another measure or grouping", &[(Char('m'), Measure)]),
        bind("w", "start from a symptom", &[(Char('w'), Symptom)]),
        bind("a", "watch an application", &[(Char('a'), Attach)]),
        bind("r", "look closer (it asks first)", &[(Char('r'), Refresh)]),
        bind("i", "instances and hosts", &[(Char('i'), Instances)]),
        bind("p", "playbooks", &[(Char('p'), Playbooks)]),
        bind("v", "verify a repair", &[(Char('v'), Verify)]),
        bind("t", "timeline", &[(Char('t'), Timeline)]),
        bind("n", "add a note to the timeline", &[(Char('n'), Note)]),
        bind("d", "mark: fix deployed", &[(Char('d'), FixDeployed)]),
        bind("c", "copy the fix or the summary", &[(Char('c'), Copy)]),
        bind("e", "export the report", &[(Char('e'), Export)]),
        bind("space", "pause, resume", &[(Char(' '), Pause)]),
        bind("[ ]", "a second back, forward", &[(Char('['), StepBack), (Char(']'), StepForward)]),
        bind("{ }", "a minute back, forward", &[(Char('{'), JumpBack), (Char('}'), JumpForward)]),
        bind("< >", "previous, next finding", &[(Char('<'), PreviousFinding), (Char('>'), NextFinding)]),
        bind("- +", "replay slower, faster", &[(Char('-'), Slower), (Char('+'), Faster), (Char('='), Faster)]),
        bind("?", "help", &[(Char('?'), Help)]),
        bind("q", "quit", &[(Char('q'), Quit)]),
    ]
};

pub fn is_interrupt(key: KeyEvent) -> bool {
    key.code == Char('c') && key.modifiers.contains(KeyModifiers::CONTROL)
}

pub fn action(key: KeyEvent) -> Option<Action> {
    if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
        return None;
    }
    if let Char(digit @ '1'..='9') = key.code {
        return Some(Action::ShowTab(digit as usize - '1' as usize));
    }
    BINDINGS
        .iter()
        .flat_map(|binding| binding.keys)
        .find(|(code, _)| *code == key.code)
        .map(|(_, action)| *action)
}

pub fn label(action: Action) -> &'static str {
    let has_it = |binding: &&Binding| binding.keys.iter().any(|(_, own)| *own == action);
    BINDINGS.iter().find(has_it).map_or("", |binding| binding.label)
}

/// Each key, with what it does.
pub fn manual() -> impl Iterator<Item = (&'static str, &'static str)> {
    BINDINGS.iter().map(|binding| (binding.label, binding.help))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_docs_list_the_same_keys() {
        let rows: String =
            super::manual().map(|(key, help)| format!("| `{key}` | {help} |\n")).collect();
        assert!(
            include_str!("../../../docs/console.md").contains(&format!("|---|---|\n{rows}\n")),
            "{rows}"
        );
    }
}
