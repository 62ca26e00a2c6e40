//! Light, steady traffic on a server, and the server's own count of it.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use redis::ConnectionLike;

use super::servers::Server;

const PAUSE: Duration = Duration::from_millis(10);

/// It stops when dropped.
pub struct Traffic {
    _running: Sender<()>,
}

impl Traffic {
    /// Sends the commands, each given as words with spaces between, up to 100 times a second.
    pub fn start(server: &Server, commands: &[&str]) -> Self {
        Self::over(server.connect().unwrap(), commands)
    }

    /// The same, from a client with a name.
    pub fn start_as(name: &str, server: &Server, commands: &[&str]) -> Self {
        let mut connection = server.connect().unwrap();
        redis::cmd("CLIENT").arg("SETNAME").arg(name).exec(&mut connection).unwrap();
        Self::over(connection, commands)
    }

    fn over(mut connection: redis::Connection, commands: &[&str]) -> Self {
        let mut batch = redis::pipe();
        for command in commands {
            batch
                .add_command(redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).clone());
        }
        // A refusal may be the point, so only a broken connection is an error.
        connection.req_packed_commands(&batch.get_packed_pipeline(), 0, commands.len()).unwrap();
        let (running, stopped) = channel();
        std::thread::spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                let _ = batch.exec(&mut connection);
            }
        });
        Self { _running: running }
    }
}

/// Since the server started. Before 7.0 a subcommand is counted with its whole family.
pub fn calls(server: &Server, command: &str) -> u64 {
    let stats: String = server.query("INFO commandstats").unwrap();
    let count = |name: &str| {
        stats.split(&format!("cmdstat_{name}:calls=")).nth(1)?.split(',').next()?.parse().ok()
    };
    count(command).or_else(|| count(command.split('|').next()?)).unwrap_or(0)
}
