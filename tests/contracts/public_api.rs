//! Every released public item, used as a dependent may use it. If this compiles, none has gone.

#![allow(dead_code, reason = "it is compiled, and never run")]

use std::fmt::Debug;
use std::hash::Hash;
use std::path::PathBuf;
use std::time::Duration;

use rediag::client::{Builder, Bytes, Client, Command, Error, ErrorKind, Reply, slot_of};
use rediag::reporter::{Caller, Loan, Pool, Reporter, Wait};

fn is_shared<T: Send + Sync + 'static>() {}
fn is_cloned_and_shown<T: Clone + Debug>() {}
fn is_shown<T: Debug>() {}
fn is_compared<T: Eq>() {}
fn is_a_key<T: Copy + Eq + Hash>() {}
fn is_an_error<T: std::error::Error>() {}

/// A future must be `Send` to be spawned.
fn gives<T>(_: impl Future<Output = T> + Send) {}

fn traits() {
    is_shared::<(Builder, Client, Command, Error, ErrorKind, Reply)>();
    is_shared::<(Reporter, Caller, Pool, Wait, Loan)>();
    is_cloned_and_shown::<(Client, Command, Error, ErrorKind, Reply, Caller)>();
    is_shown::<Builder>();
    is_compared::<(Error, Reply)>();
    is_a_key::<ErrorKind>();
    is_an_error::<Error>();
}

fn connecting(target: &str, text: impl Into<String> + Copy, path: impl Into<PathBuf> + Copy) {
    gives::<Result<Client, Error>>(Client::connect(target));
    let builder: Builder = Client::builder(target)
        .user(text)
        .password(text)
        .password_command(text)
        .tls()
        .ca_file(path)
        .client_certificate(path, path)
        .server_name(text)
        .insecure()
        .map_address(text, text)
        .sentinel_service(text)
        .sentinel_login(Some(target), text)
        .name(text)
        .timeout(Duration::MAX)
        .reply_limit(usize::MAX);
    gives::<Result<Client, Error>>(builder.connect());
}

fn calls(client: &Client, bytes: impl AsRef<[u8]> + Copy + Send + Sync, commands: &[Command]) {
    gives::<Result<Option<Bytes>, Error>>(client.get(bytes));
    gives::<Result<Vec<Option<Bytes>>, Error>>(client.get_many(&[bytes]));
    gives::<Result<(), Error>>(client.set(bytes, bytes));
    gives::<Result<(), Error>>(client.set_expiring(bytes, bytes, Duration::MAX));
    gives::<Result<bool, Error>>(client.delete(bytes));
    gives::<Result<Reply, Error>>(client.run(&commands[0]));
    gives::<Vec<Result<Reply, Error>>>(client.pipeline(commands));
}

fn commands(name: &str, bytes: impl AsRef<[u8]> + Copy) -> ([Command; 5], u16) {
    let commands = [
        Command::new(name).key(bytes).arg(bytes).repeatable(),
        Command::get(bytes),
        Command::set(bytes, bytes),
        Command::set_expiring(bytes, bytes, Duration::MAX),
        Command::delete(bytes),
    ];
    (commands, slot_of(bytes))
}

fn replies(reply: Reply, bytes: bytes::Bytes, error: Error) {
    let _: Option<i64> = reply.as_integer();
    let _: Option<&str> = reply.as_str();
    let _: Option<&[Reply]> = reply.as_array();
    let _: Result<Option<Bytes>, Error> = reply.into_bytes();
    let _ = [Reply::Integer(i64::MAX), Reply::Bytes(bytes), Reply::Error(error)];
    let _ = Reply::Array(vec![Reply::Nil]);
}

fn errors(error: &Error) -> ([ErrorKind; 8], bool) {
    let kinds = [
        error.kind(),
        ErrorKind::Invalid,
        ErrorKind::Unavailable,
        ErrorKind::Denied,
        ErrorKind::Server,
        ErrorKind::TimedOut,
        ErrorKind::ConnectionLost,
        ErrorKind::Protocol,
    ];
    (kinds, error.may_have_been_applied())
}

fn reporting(text: &str) -> std::io::Result<()> {
    let reporter: Reporter = Reporter::start()?;
    reporter.library(text, text);
    let pool: Pool = reporter.pool(text, Some(u64::MAX), Some(Duration::MAX));
    let caller: Caller = reporter.caller(text);
    let wait: Wait = pool.wait(&caller);
    let loan: Loan = wait.borrowed();
    loan.abandon();
    Ok(())
}
