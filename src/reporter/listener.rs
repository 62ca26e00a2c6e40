//! The socket on which an application answers agents.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Weak};
use std::thread;

use super::registry::SharedRegistry;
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
        let question = serde_json::from_str(&line.ok()?).ok()?;
        let message = registry.upgrade()?.lock().answer(question);
        stream.write_all(&protocol::line(&message)).ok()?;
    }
    Some(())
}
