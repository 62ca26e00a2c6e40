//! The offsets that differ between versions, from CPython's headers for 64-bit builds.

pub const SUPPORTED: &str = "CPython 3.11 to 3.14";

#[derive(Clone, Copy)]
pub struct Layout {
    pub minor: u8,

    pub first_interpreter: u64,
    pub first_thread: u64,
    pub modules: u64,
    pub thread_ident: u64,
    /// In a thread's state. Before 3.13 it leads to a C frame, which leads to the frame.
    pub current_frame: u64,
    pub frame_in_c_frame: Option<u64>,

    pub frame_code: u64,
    pub frame_globals: u64,
    pub frame_previous: u64,
    pub frame_owner: u64,
    pub frame_slots: u64,

    pub code_first_line: u64,
    pub code_locals: u64,
    pub code_instructions: u64,

    pub generator_state: u64,
    pub generator_frame: u64,
    /// The state of a generator that has not begun.
    pub generator_created: i8,

    pub shared_keys: u64,
    /// Where the values begin in a dictionary's or an instance's array of them.
    pub values: u64,
    pub tuple_items: u64,
    pub ascii_text: u64,
    pub compact_text: u64,
}

const V11: Layout = Layout {
    minor: 11,
    first_interpreter: 40,
    first_thread: 16,
    modules: 888,
    thread_ident: 152,
    current_frame: 56,
    frame_in_c_frame: Some(8),
    frame_code: 32,
    frame_globals: 8,
    frame_previous: 48,
    frame_owner: 69,
    frame_slots: 72,
    code_first_line: 72,
    code_locals: 76,
    code_instructions: 184,
    generator_state: 75,
    generator_frame: 80,
    generator_created: -2,
    shared_keys: 872,
    values: 0,
    tuple_items: 24,
    ascii_text: 48,
    compact_text: 72,
};

const V12: Layout = Layout {
    minor: 12,
    first_thread: 72,
    modules: 944,
    thread_ident: 136,
    frame_in_c_frame: Some(0),
    frame_code: 0,
    frame_globals: 24,
    frame_previous: 8,
    frame_owner: 70,
    code_first_line: 68,
    code_locals: 72,
    code_instructions: 192,
    generator_state: 67,
    generator_frame: 72,
    shared_keys: 880,
    ascii_text: 40,
    compact_text: 56,
    ..V11
};

const V13: Layout = Layout {
    minor: 13,
    thread_ident: 152,
    current_frame: 72,
    frame_in_c_frame: None,
    code_instructions: 200,
    generator_created: -3,
    values: 8,
    ..V12
};

const V14: Layout = Layout {
    minor: 14,
    frame_owner: 74,
    frame_slots: 80,
    code_instructions: 208,
    tuple_items: 32,
    ..V13
};

impl Layout {
    pub fn of(minor: u8) -> Option<Self> {
        [V11, V12, V13, V14].into_iter().find(|layout| layout.minor == minor)
    }

    /// From 3.13 on, the runtime begins with a table of the offsets that move between patch
    /// releases. `entry` reads the word at an offset in it.
    pub fn with_published_offsets(self, entry: impl Fn(u64) -> Option<u64>) -> Option<Self> {
        let [modules, current_frame, thread_ident] = match self.minor {
            ..13 => return Some(self),
            13 => [88, 184, 192],
            _ => [96, 208, 216],
        };
        if entry(0)? != u64::from_le_bytes(*b"xdebugpy") {
            return None;
        }
        let offset = |at| entry(at).filter(|&offset| offset < 1 << 20);
        Some(Self {
            first_interpreter: offset(40)?,
            first_thread: offset(72)?,
            modules: offset(modules)?,
            current_frame: offset(current_frame)?,
            thread_ident: offset(thread_ident)?,
            ..self
        })
    }
}
