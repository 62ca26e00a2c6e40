//! What each text field of the evidence holds. A test fails until a new field is listed here.

use super::stand_ins::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    /// Words of rediag's own, or of a server's fixed vocabulary.
    OurWords,
    Name(Kind),
    /// With commas between them.
    Addresses,
    /// Sentences that may mention any name. For a map, its values.
    Prose,
    /// Code or settings, whose plain words mean something to a playbook. For a map, its values.
    Technical,
    Info,
    /// Such as what `ssh` printed, in which no name can be told from a word.
    AnotherProgramsWords,
}

/// `parent` is the field that holds the object or, for a message from an agent, its type.
pub fn holds(parent: &str, field: &str) -> Option<Holds> {
    Some(match (parent, field) {
        ("lost", "reason") | (_, "complaint") => Holds::AnotherProgramsWords,
        ("libraries", "name") => Holds::Technical,
        ("clients", "name") | (_, "client_name") => Holds::Name(Kind::Client),
        ("threads" | "units", "name") | (_, "threads" | "thread") => Holds::Name(Kind::Thread),
        ("file", "name") | (_, "source") => Holds::Name(Kind::Source),
        ("hello", "name") => Holds::Name(Kind::Program),
        (_, "name") => Holds::Name(Kind::Other),
        (_, "address" | "node" | "nodes" | "peer" | "addresses") => Holds::Name(Kind::Address),
        (_, "target") => Holds::Addresses,
        (_, "host" | "client_host") => Holds::Name(Kind::Host),
        (_, "key" | "prefix") => Holds::Name(Kind::Key),
        (_, "user") => Holds::Name(Kind::User),
        (_, "info") => Holds::Info,
        (_, "frames" | "stacks" | "settings" | "library" | "runtime" | "id" | "waiting_on") => {
            Holds::Technical
        }
        (_, "holder") => Holds::Name(Kind::Thread),
        (_, "deployment") => Holds::Name(Kind::Address),
        (_, "purpose" | "why" | "guess" | "time_guess" | "skipped" | "figures") => Holds::OurWords,
        (_, "resource" | "event_loop") => Holds::Technical,
        (_, "note" | "notice" | "detail" | "reason" | "problem" | "incomplete" | "unanswered")
        | (_, "summary" | "notes" | "on" | "socket_problem") => Holds::Prose,
        (_, "pattern" | "title" | "caller" | "callback" | "columns" | "rows" | "contents") => {
            Holds::Technical
        }
        (_, "type" | "kind" | "state" | "version" | "flags" | "primary_id" | "what" | "event")
        | (_, "command" | "last_command" | "playbook" | "verdict" | "allowed" | "mark")
        | (_, "question" | "answer" | "calls" | "counters") => Holds::OurWords,
        (_, "probe" | "class" | "marks" | "marks_in_any" | "method" | "last_delivered") => {
            Holds::OurWords
        }
        (_, "interpreter" | "packages") => Holds::OurWords,
        _ => return None,
    })
}
