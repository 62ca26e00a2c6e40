//! What one entry of a log says. It counts once, however many lines it has.

use std::ops::Range;

use super::layout::{is_dotnet_heading, starts_with_exception};
use super::phrases::{self, Context, Level, Library, Meaning};
use super::series::SeriesKey;
use super::words::{class_ending_at, stands_alone, write_leading_address};
use crate::evidence::logs::ErrorKind;

const MOST_BYTES_WITH_FIGURES: usize = 4096;

/// It keeps its buffers from one entry to the next, since every line may be an error.
#[derive(Default)]
pub struct Entry {
    signs: Signs,
    node: String,
    /// That of the last exception, which is the deepest cause.
    class: String,
    code: String,
    lines_with_figures: String,
}

#[derive(Default)]
struct Signs {
    /// The best kind that each [`Context`] would allow.
    kinds: [Option<ErrorKind>; 3],
    context: Context,
    level: Option<Level>,
    library: Option<&'static Library>,
    measured_by: Option<&'static Library>,
    /// An exception has a line of its own, or a stack trace.
    has_exception: bool,
    has_failure: bool,
}

/// What the phrases so far in one line have shown.
#[derive(Default)]
struct InLine<'a> {
    is_dialling: bool,
    has_figures: bool,
    class: Option<&'a str>,
}

impl Entry {
    pub fn clear(&mut self) {
        self.signs = Signs::default();
        self.node.clear();
        self.class.clear();
        self.code.clear();
        self.lines_with_figures.clear();
    }

    pub fn read(&mut self, line: &str) {
        if is_dotnet_heading(line) && line.starts_with(['f', 'c']) {
            self.signs.level = Some(Level::Error);
        }
        let mut seen = InLine::default();
        phrases::each_in(line, |meaning, place| self.note(meaning, line, place, &mut seen));
        if seen.has_figures && self.lines_with_figures.len() < MOST_BYTES_WITH_FIGURES {
            self.lines_with_figures.push_str(line);
        }
        if let Some(class) = seen.class {
            class.clone_into(&mut self.class);
            self.signs.has_exception |= starts_with_exception(line);
        }
    }

    /// A record's own field, which outweighs any word in its message.
    pub fn set_level(&mut self, label: &str) {
        self.signs.level = match label {
            "ERROR" => Some(Level::Error),
            "WARN" => Some(Level::Warning),
            "INFO" => Some(Level::Calm),
            _ => None,
        };
    }

    /// What stood in front of the entry. A collector may call anything calm, so that is not believed.
    pub fn read_label(&mut self, label: &str) {
        phrases::each_in(label, |meaning, place| match meaning {
            Meaning::Level(level) if level > Level::Calm => self.note_level(level, label, place),
            Meaning::Client(library) => self.note_client(library),
            _ => {}
        });
    }

    /// An exception that was thrown inside a client is that client's, whatever its class.
    pub fn read_top_frame(&mut self, line: &str) {
        self.signs.has_exception |= !self.class.is_empty();
        phrases::each_in(line, |meaning, _| {
            if let Meaning::Frame(library) = meaning {
                self.note_client(Some(library));
            }
        });
    }

    /// None if it is no error.
    pub fn kind(&self) -> Option<ErrorKind> {
        let Signs { kinds, context, .. } = &self.signs;
        let known = kinds[..=*context as usize].iter().flatten().min().copied();
        if known.is_some() || !self.is_failure() && self.kind_if_redis().is_none() {
            return known;
        }
        Some(if self.is_about_redis() { ErrorKind::Unrecognised } else { ErrorKind::Other })
    }

    pub fn level(&self) -> Option<Level> {
        self.signs.level
    }

    /// Overwrites `key`, whose buffers are kept.
    pub fn describe(&self, kind: ErrorKind, key: &mut SeriesKey) {
        key.kind = kind;
        key.library = self.signs.library.map(|library| library.name.as_str());
        key.kind_if_redis = self.kind_if_redis().filter(|_| kind == ErrorKind::Other);
        // Any other error's address would be some other server's.
        let may_be_node = kind != ErrorKind::Other || key.kind_if_redis.is_some();
        (if may_be_node { &self.node } else { "" }).clone_into(&mut key.node);
        key.class.clear();
        match (self.class.as_str(), self.code.as_str()) {
            _ if kind.is_known() => {}
            ("", either) | (either, "") => key.class.push_str(either),
            (class, code) => key.class.extend([class, " (", code, ")"]),
        }
    }

    /// The library that wrote measurements into the entry, and their lines.
    pub fn figures(&self) -> Option<(&'static Library, &str)> {
        Some((self.signs.measured_by?, &self.lines_with_figures))
    }

    fn note<'a>(
        &mut self,
        meaning: Meaning,
        line: &'a str,
        place: Range<usize>,
        seen: &mut InLine<'a>,
    ) {
        let after = &line[place.end..];
        match meaning {
            Meaning::Error(kind, context) => {
                // Go words a timeout in connecting as it does any other.
                let kind = if seen.is_dialling { kind.min(ErrorKind::ConnectFailed) } else { kind };
                let best = &mut self.signs.kinds[context as usize];
                *best = Some(best.map_or(kind, |best| best.min(kind)));
                if line[place].ends_with(' ') && kind != ErrorKind::OutOfStep {
                    self.note_node(after);
                }
            }
            Meaning::Client(library) => self.note_client(library),
            Meaning::Frame(_) => {}
            Meaning::Figures(library) => {
                self.note_client(Some(library));
                self.signs.measured_by = Some(library);
                seen.has_figures = true;
            }
            Meaning::Mention => self.note_mention(),
            Meaning::Address => self.note_node(after),
            Meaning::Dialling => {
                seen.is_dialling = true;
                self.note_node(after);
            }
            Meaning::Level(level) => self.note_level(level, line, place),
            // Only the first, since what follows it is the message and may hold data.
            Meaning::ClassEnding => {
                seen.class = seen.class.or_else(|| class_ending_at(line, place))
            }
            Meaning::ServerCode => {
                if self.note_code(line, place) {
                    self.note_client(None);
                }
            }
            Meaning::SystemCode => _ = self.note_code(line, place),
            Meaning::Failure => {
                self.signs.has_failure = self.signs.has_failure
                    || (stands_alone(line, place) && !phrases::starts_with_nothing(after));
            }
        }
    }

    /// What its words would mean, should its address turn out to be a node's.
    fn kind_if_redis(&self) -> Option<ErrorKind> {
        let is_possible = !self.node.is_empty() && self.signs.level != Some(Level::Calm);
        self.signs.kinds.iter().flatten().min().copied().filter(|_| is_possible)
    }

    fn is_failure(&self) -> bool {
        let has_type = !self.class.is_empty() || !self.code.is_empty();
        match self.signs.level {
            _ if self.signs.has_exception => true,
            Some(Level::Error) => true,
            Some(Level::Warning) => has_type || (self.signs.has_failure && self.is_about_redis()),
            Some(Level::Calm) => false,
            None => has_type || self.signs.has_failure,
        }
    }

    /// A mere mention, such as a thread's name, does not outweigh the class of some other library.
    fn is_about_redis(&self) -> bool {
        match self.signs.context {
            Context::NearClient => true,
            Context::NearMention => {
                let mut letters = self.class.as_bytes().windows("redis".len());
                matches!(self.class.as_str(), "" | "Error")
                    || letters.any(|word| word.eq_ignore_ascii_case(b"redis"))
            }
            Context::Anywhere => false,
        }
    }

    fn note_level(&mut self, level: Level, line: &str, place: Range<usize>) {
        if self.signs.level.is_none() && stands_alone(line, place) {
            self.signs.level = Some(level);
        }
    }

    fn note_client(&mut self, library: Option<&'static Library>) {
        self.signs.context = Context::NearClient;
        if library.is_some() && self.signs.library.is_none_or(|known| known.wraps_another) {
            self.signs.library = library;
        }
    }

    fn note_code(&mut self, line: &str, place: Range<usize>) -> bool {
        let is_code = stands_alone(line, place.clone());
        if is_code {
            line[place].clone_into(&mut self.code);
        }
        is_code
    }

    fn note_mention(&mut self) {
        self.signs.context = self.signs.context.max(Context::NearMention);
    }

    fn note_node(&mut self, text: &str) {
        if self.node.is_empty() {
            write_leading_address(text, &mut self.node);
        }
        if self.node.ends_with("6379") {
            self.note_mention();
        }
    }
}
