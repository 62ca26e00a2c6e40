//! From the frames of a dump to those that a live reading gives, so that one set of rules serves.

use crate::runtime::python::redis_py::PACKAGES;
use crate::runtime::python::stack::{Note, STALLED};

const BLOCKING_METHODS: [&str; 10] = [
    "blpop",
    "brpop",
    "blmove",
    "blmpop",
    "brpoplpush",
    "bzpopmin",
    "bzpopmax",
    "bzmpop",
    "xread",
    "xreadgroup",
];

/// faulthandler names no classes, and py-spy none before Python 3.11. The rules go by these:
/// the end of a module's name, a function, and its class.
const CLASSES: [(&str, &str, &str); 6] = [
    (".connection", "read_response", "Connection"),
    (".connection", "send_packed_command", "Connection"),
    (".connection", "_connect", "Connection"),
    (".lock", "acquire", "Lock"),
    ("asyncio.base_events", "run_forever", "BaseEventLoop"),
    ("asyncio.runners", "run", "Runner"),
];

/// py-spy's short paths do not say whose code a frame is, so the usual packages are known by name.
const OF_PYTHON: &str = "asyncio concurrent contextlib functools http importlib logging \
    multiprocessing queue Queue runpy selectors socket socketserver ssl subprocess threading";
const INSTALLED: &str = "anyio asgiref billiard celery click ddtrace django django_redis dramatiq \
    eventlet fastapi flask flask_caching gevent gunicorn kombu newrelic opentelemetry rq sentry_sdk \
    starlette tornado uvicorn uvloop werkzeug wrapt";

#[derive(Clone)]
pub struct Call {
    module: String,
    function: String,
    file: String,
    line: u32,
}

impl Call {
    /// `File "/srv/shop/cart.py", line 88 in add`
    pub fn of_faulthandler(text: &str) -> Option<Self> {
        let (file, rest) = text.strip_prefix("File \"")?.rsplit_once("\", line ")?;
        let (line, function) = rest.split_once(" in ")?;
        // A traceback, whose order is the opposite, has a comma after the number.
        Some(Self::new(function, file, if line == "???" { 0 } else { line.parse().ok()? }))
    }

    /// `Cart.add (shop/cart.py:88)`
    pub fn of_py_spy(text: &str) -> Option<Self> {
        let (function, place) = text.strip_suffix(')')?.split_once(" (")?;
        let numbered =
            place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let (file, line) = numbered.unwrap_or((place, 0));
        // `args: (1.5,)` is a variable.
        let is_frame = !function.contains(' ')
            && !function.ends_with(':')
            && (file.contains('.') || file.starts_with('<'));
        is_frame.then(|| Self::new(function, file, line))
    }

    fn new(function: &str, file: &str, line: u32) -> Self {
        let file = file.replace('\\', "/");
        Self { module: module_of(&file), function: function.replace("<locals>.", ""), file, line }
    }

    /// With `--native`, py-spy adds the frames of C.
    pub fn is_python(&self) -> bool {
        let name = self.file.rsplit('/').next().unwrap_or_default();
        name.ends_with(".py") || name.starts_with('<') || !name.contains('.')
    }

    pub fn starts_a_program(&self) -> bool {
        matches!(self.name(), "<module>" | "_run_module_as_main")
    }

    pub fn starts_a_thread(&self) -> bool {
        self.starts_a_program() || self.name() == "_bootstrap"
    }

    pub fn runs_tasks(&self) -> bool {
        matches!(self.package(), "asyncio" | "gevent" | "eventlet")
    }

    /// As a live reading writes it, with a path that shows whose code it is.
    fn text(&self) -> String {
        let is_among = |names: &str| names.split(' ').any(|name| name == self.package());
        let folder = match self.file.contains("-packages/") || self.file.contains("/python3.") {
            false if is_among(OF_PYTHON) => ".../python3.x/",
            false if is_among(INSTALLED) => ".../site-packages/",
            _ => "",
        };
        format!("{}:{} ({folder}{}:{})", self.module, self.function, self.file, self.line)
    }

    fn name(&self) -> &str {
        self.function.rsplit('.').next().unwrap_or_default()
    }

    fn package(&self) -> &str {
        self.module.split('.').next().unwrap_or_default()
    }

    fn is_in_client(&self) -> bool {
        PACKAGES.contains(&self.package())
    }
}

/// Innermost first.
pub fn state_and_frames(mut calls: Vec<Call>) -> (&'static str, Vec<String>) {
    add_classes(&mut calls);
    let note = note_on(&calls);
    let mut client = calls.iter().filter(|call| call.is_in_client()).peekable();
    let blocks = client.peek().is_some() && client.all(|call| !call.module.contains(".asyncio"));
    let state = match note {
        _ if blocks && calls.iter().any(|call| call.package() == "asyncio") => STALLED,
        Some(Note::QueuedWithLimit | Note::ParkedWithLimit) => "TIMED_WAITING",
        _ => "RUNNABLE",
    };
    (
        state,
        note.map(|note| note.text().to_owned())
            .into_iter()
            .chain(calls.iter().map(Call::text))
            .collect(),
    )
}

fn add_classes(calls: &mut [Call]) {
    let listens =
        |call: &Call| call.is_in_client() && matches!(call.name(), "listen" | "get_message");
    let is_subscriber = calls.iter().any(listens);
    let of_subscriber = is_subscriber.then_some((".client", "parse_response", "PubSub"));
    for call in calls.iter_mut().filter(|call| call.is_in_client() || call.runs_tasks()) {
        let mut classes = CLASSES.iter().chain(&of_subscriber);
        if let Some((.., class)) =
            classes.find(|it| call.module.ends_with(it.0) && call.function == it.1)
        {
            call.function = format!("{class}.{}", call.function);
        }
    }
}

/// A dump does not show a wait's timeout, so no wait is taken for endless.
fn note_on(calls: &[Call]) -> Option<Note> {
    let is_waiting = |call: &Call| matches!(call.package(), "threading" | "queue" | "Queue");
    let waits = calls.iter().take_while(|call| is_waiting(call)).count();
    let mut client = calls[waits..].iter().take_while(|call| call.is_in_client()).map(Call::name);
    if waits > 0 && client.clone().next() == Some("get_connection") {
        return Some(Note::QueuedWithLimit);
    }
    let reads = client.clone().any(|name| name == "parse_response");
    if reads && client.any(|name| BLOCKING_METHODS.contains(&name)) {
        return Some(Note::InBlockingCommand);
    }
    let is_parked = waits > 0 && matches!(calls[0].name(), "wait" | "_wait_for_tstate_lock");
    is_parked.then_some(Note::ParkedWithLimit)
}

/// py-spy gives a path from its package on, and faulthandler the whole of it.
fn module_of(file: &str) -> String {
    let parts: Vec<&str> =
        file.trim_end_matches(".py").trim_end_matches("/__init__").split('/').collect();
    let is_root = |part: &&str| {
        part.ends_with("-packages")
            || *part == "Lib"
            || part.starts_with("python") && part.contains('.')
    };
    let is_whole_path = file.starts_with('/') || file.contains(":/");
    let start = match parts[..parts.len() - 1].iter().rposition(is_root) {
        Some(root) => root + 1,
        None if is_whole_path => parts.len() - 1,
        None => 0,
    };
    parts[start..].join(".").replace([':', ' '], "_")
}
