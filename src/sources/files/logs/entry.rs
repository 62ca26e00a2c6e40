//! What one entry of a log says. It counts once, however many lines it has.

use std::ops::Range;

use super::layout::{is_dotnet_heading, starts_with_exception};
use super::phrases::{self, Context, Level, Library, Meaning};
use super::words::{class_ending_at, leading_address, stands_alone};
use crate::evidence::logs::ErrorKind;

#[derive(Default)]
pub struct Entry {
    /// The best kind that each [`Context`] would allow.
    kinds: [Option<ErrorKind>; 3],
    context: Context,
    level: Option<Level>,
    library: Option<&'static Library>,
    pub node: Option<String>,
    /// That of the last exception, which is the deepest cause.
    class: Option<String>,
    code: Option<String>,
    /// An exception has a line of its own, or a stack trace.
    has_exception: bool,
    has_failure: bool,
}

impl Entry {
    /// Says whether the entry may now be an error.
    pub fn read(&mut self, line: &str) -> bool {
        let (mut has_error, mut is_dialling, mut class) = (false, false, None);
        if is_dotnet_heading(line) && line.starts_with(['f', 'c']) {
            self.level = Some(Level::Error);
        }
        for (meaning, place) in phrases::in_line(line) {
            let after = &line[place.end..];
            match meaning {
                Meaning::Error(kind, context) => {
                    // Go words a timeout in connecting as it does any other.
                    let kind = if is_dialling { kind.min(ErrorKind::ConnectFailed) } else { kind };
                    let best = &mut self.kinds[context as usize];
                    *best = Some(best.map_or(kind, |best| best.min(kind)));
                    has_error = true;
                    if line[place].ends_with(' ') && kind != ErrorKind::OutOfStep {
                        self.note_node(after);
                    }
                }
                Meaning::Client(library) => self.note_client(library),
                Meaning::Frame(_) => {}
                Meaning::Mention => self.note_mention(),
                Meaning::Address => self.note_node(after),
                Meaning::Dialling => {
                    is_dialling = true;
                    self.note_node(after);
                }
                Meaning::Level(level) => {
                    if self.level.is_none() && stands_alone(line, place) {
                        self.level = Some(level);
                    }
                }
                // Only the first, since what follows it is the message and may hold data.
                Meaning::ClassEnding => class = class.or_else(|| class_ending_at(line, place)),
                Meaning::ServerCode => {
                    if self.note_code(line, place) {
                        self.note_client(None);
                    }
                }
                Meaning::SystemCode => _ = self.note_code(line, place),
                Meaning::Failure => {
                    self.has_failure |=
                        stands_alone(line, place) && !phrases::starts_with_nothing(after);
                }
            }
        }
        if let Some(class) = class {
            self.class = Some(class.to_owned());
            self.has_exception |= starts_with_exception(line);
        }
        has_error || self.is_failure()
    }

    /// An exception that was thrown inside a client is that client's, whatever its class.
    pub fn read_top_frame(&mut self, line: &str) {
        self.has_exception |= self.class.is_some();
        for (meaning, _) in phrases::in_line(line) {
            if let Meaning::Frame(library) = meaning {
                self.note_client(Some(library));
            }
        }
    }

    /// None if it is no error.
    pub fn kind(&self) -> Option<ErrorKind> {
        let known = self.kinds[..=self.context as usize].iter().flatten().min().copied();
        if known.is_some() || !self.is_failure() {
            return known;
        }
        Some(if self.is_about_redis() { ErrorKind::Unrecognised } else { ErrorKind::Other })
    }

    pub fn has_error_level(&self) -> bool {
        self.level == Some(Level::Error)
    }

    pub fn library(&self) -> Option<&'static str> {
        self.library.map(|library| library.name.as_str())
    }

    /// The class, the code, or both.
    pub fn error_type(&self) -> Option<String> {
        match (&self.class, &self.code) {
            (Some(class), Some(code)) => Some(format!("{class} ({code})")),
            (class, code) => class.clone().or_else(|| code.clone()),
        }
    }

    fn is_failure(&self) -> bool {
        let has_type = self.class.is_some() || self.code.is_some();
        match self.level {
            _ if self.has_exception => true,
            Some(Level::Error) => true,
            Some(Level::Warning) => has_type || (self.has_failure && self.is_about_redis()),
            Some(Level::Calm) => false,
            None => has_type || self.has_failure,
        }
    }

    /// A mere mention, such as a thread's name, does not outweigh the class of some other library.
    fn is_about_redis(&self) -> bool {
        let has_foreign_class = self
            .class
            .as_deref()
            .is_some_and(|class| class != "Error" && !class.to_ascii_lowercase().contains("redis"));
        match self.context {
            Context::NearClient => true,
            Context::NearMention => !has_foreign_class,
            Context::Anywhere => false,
        }
    }

    fn note_client(&mut self, library: Option<&'static Library>) {
        self.context = Context::NearClient;
        if library.is_some() && self.library.is_none_or(|known| known.wraps_another) {
            self.library = library;
        }
    }

    fn note_code(&mut self, line: &str, place: Range<usize>) -> bool {
        let is_code = stands_alone(line, place.clone());
        if is_code {
            self.code = Some(line[place].to_owned());
        }
        is_code
    }

    fn note_mention(&mut self) {
        self.context = self.context.max(Context::NearMention);
    }

    fn note_node(&mut self, text: &str) {
        if self.node.is_none() {
            self.node = leading_address(text);
        }
        if self.node.as_ref().is_some_and(|node| node.ends_with("6379")) {
            self.note_mention();
        }
    }
}
