//! The socket on which an application answers agents.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Weak};
use std::thread;

use super::registry::SharedRegistry;
use crate::evidence::process::Message;
use crate::evidence::protocol;

pub struct Listener {
    path: String,
    /// The threads see only a weak reference, and end when that is dead.
    registry: Option<Arc<SharedRegistry>>,
}

impl Listener {
    pub fn start(registry: SharedRegistry) -> io::Result<Self> {
        let path = protocol::reporter_socket(std::process::id());
        if UnixStream::connect(&path).is_err() {
            // An earlier process with this pid may have been killed.
            let _ = fs::remove_file(&path);
        }
        let socket = UnixListener::bind(&path)?;
        let registry = Arc::new(registry);
        let weak = Arc::downgrade(&registry);
        let listener = Self { path, registry: Some(registry) };
        fs::set_permissions(&listener.path, Permissions::from_mode(0o600))?;
        named_thread().spawn(move || accept(&socket, &weak))?;
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.registry = None;
        // This wakes the thread that accepts.
        let _ = UnixStream::connect(&self.path);
        let _ = fs::remove_file(&self.path);
    }
}

fn named_thread() -> thread::Builder {
    thread::Builder::new().name("rediag-reporter".to_owned())
}

fn accept(socket: &UnixListener, registry: &Weak<SharedRegistry>) {
    for stream in socket.incoming().take_while(|_| registry.strong_count() > 0) {
        let registry = Weak::clone(registry);
        // Out of descriptors or threads, trying again at once would only spin.
        if stream
            .and_then(|stream| named_thread().spawn(move || answer(&stream, &registry)))
            .is_err()
        {
            thread::sleep(std::time::Duration::from_secs(1));
        }
    }
}

fn answer(mut stream: &UnixStream, registry: &Weak<SharedRegistry>) -> Option<()> {
    for line in BufReader::new(stream).lines() {
        let line = line.ok()?;
        let message = match serde_json::from_str(&line) {
            Ok(question) => registry.upgrade()?.lock().answer(question),
            Err(_) => not_understood(&line),
        };
        stream.write_all(&protocol::line(&message)).ok()?;
    }
    Some(())
}

/// A later agent may ask more than this version knows, and it waits for one line in reply.
fn not_understood(question: &str) -> Message {
    let question: serde_json::Value = serde_json::from_str(question).unwrap_or_default();
    Message::Unavailable {
        what: question["type"].as_str().unwrap_or("question").to_owned(),
        reason: "the application's reporter does not know that question".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_question_is_answered_and_so_is_the_next() {
        let (mut agent, application) = UnixStream::pair().unwrap();
        agent.write_all(b"{\"type\":\"moods\"}\n{\"type\":\"pools\"}\n").unwrap();
        agent.shutdown(std::net::Shutdown::Write).unwrap();
        let registry = Arc::default();
        answer(&application, &Arc::downgrade(&registry));
        drop(application);

        let lines = BufReader::new(agent).lines().map_while(Result::ok);
        let answers: Vec<Message> = lines.map(|it| serde_json::from_str(&it).unwrap()).collect();
        assert!(matches!(&answers[0], Message::Unavailable { what, .. } if what == "moods"));
        assert_eq!(answers[1], Message::Pools { pools: Vec::new() });
    }
}
