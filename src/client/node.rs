//! One node: a queue of requests, and a task that keeps a connection for them.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::command::{Batch, Command};
use super::connection::{Answer, Connection, timed_out};
use super::error::{Error, ErrorKind};
use super::link::Link;
use super::reply::{Replies, Reply};

const FIRST_BACKOFF: Duration = Duration::from_millis(20);
const LONGEST_BACKOFF: Duration = Duration::from_millis(500);

/// Connects on first use, and disconnects when the last clone is dropped.
#[derive(Clone)]
pub struct Node {
    address: Arc<str>,
    requests: mpsc::UnboundedSender<(Batch, Answer)>,
    time_limit: Duration,
}

/// What happens to batches that are queued at the same time.
#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    Merged,
    /// A system call each, as in clients that flush every command.
    Separate,
}

impl Node {
    pub fn new(link: &Arc<Link>, address: &str, writes: Writes) -> Self {
        let (requests, queue) = mpsc::unbounded_channel();
        let address = Arc::<str>::from(address);
        tokio::spawn(Worker { link: link.clone(), address: address.clone(), queue, writes }.run());
        Self { address, requests, time_limit: link.time_limit() }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Queues the batch at once. If the result is dropped before the batch leaves, it never does.
    pub fn send(&self, batch: Batch) -> Pending {
        let (answer, answered) = oneshot::channel();
        let _ = self.requests.send((batch, answer));
        Pending { answered, time_limit: self.time_limit }
    }

    /// Asks this very node, and follows no redirect.
    pub async fn ask(&self, command: &Command) -> Result<Reply, Error> {
        let mut replies = self.send(command.into()).wait().await?;
        replies.next_reply()
    }
}

pub struct Pending {
    answered: oneshot::Receiver<Result<Replies, Error>>,
    time_limit: Duration,
}

impl Pending {
    pub async fn wait(self) -> Result<Replies, Error> {
        let deadline = Instant::now() + self.time_limit;
        self.until(deadline).await
    }

    pub(super) async fn until(self, deadline: Instant) -> Result<Replies, Error> {
        let time_limit = self.time_limit;
        timeout_at(deadline, self.unlimited()).await.unwrap_or_else(|_| Err(timed_out(time_limit)))
    }

    /// For a caller that has a time limit of its own around several of these.
    pub(super) async fn unlimited(self) -> Result<Replies, Error> {
        let stopped = |_| Error::new(ErrorKind::ConnectionLost, "the client's runtime has stopped");
        self.answered.await.map_err(stopped)?
    }
}

struct Worker {
    link: Arc<Link>,
    address: Arc<str>,
    queue: mpsc::UnboundedReceiver<(Batch, Answer)>,
    writes: Writes,
}

impl Worker {
    async fn run(mut self) {
        let mut backoff = FIRST_BACKOFF;
        while let Some((batch, answer)) = self.queue.recv().await {
            if answer.is_closed() {
                continue;
            }
            let started = Instant::now();
            let error = match self.link.open(&self.address).await {
                Ok(mut connection) => {
                    self.admit(&mut connection, batch, answer);
                    let served = poll_fn(|context| self.poll_serve(&mut connection, context));
                    let Some(error) = served.await else { return };
                    if !connection.is_idle() {
                        self.link.doubt.notify_one();
                    }
                    let error = error.at(&self.address);
                    connection.fail(&error);
                    error.as_kind(ErrorKind::Unavailable)
                }
                Err(error) => {
                    let error = error.at(&self.address);
                    let _ = answer.send(Err(error.clone()));
                    error
                }
            };
            // A node that refuses or drops connections, as at maxclients, is not hammered.
            if started.elapsed() > 2 * LONGEST_BACKOFF {
                backoff = FIRST_BACKOFF;
            }
            self.refuse_until(started + backoff, &error).await;
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    async fn refuse_until(&mut self, end: Instant, error: &Error) {
        while Instant::now() < end
            && let Ok(Some((_, answer))) = timeout_at(end, self.queue.recv()).await
        {
            let _ = answer.send(Err(error.clone()));
        }
    }

    fn admit(&self, connection: &mut Connection, batch: Batch, answer: Answer) {
        if answer.is_closed() {
            return;
        }
        match self.link.inspect(&self.address, &batch) {
            Ok(()) => connection.enqueue(batch, answer),
            Err(refusal) => drop(answer.send(Err(refusal))),
        }
    }

    /// Ends with the connection's failure, or with None once nobody needs the node any more.
    fn poll_serve(
        &mut self,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Poll<Option<Error>> {
        // Reading first finds a connection that the server closed while it was idle, before a
        // write is entrusted to it.
        if connection.is_idle()
            && let Poll::Ready(error) = connection.poll_read(context)
        {
            return Poll::Ready(Some(error));
        }
        let queue = loop {
            let queue = self.take_requests(connection, context);
            match connection.poll_write(context) {
                Poll::Ready(Err(error)) => return Poll::Ready(Some(error)),
                Poll::Ready(Ok(())) if queue == Queue::Waiting => {}
                _ => break queue,
            }
        };
        let broken = connection.poll_read(context);
        if let (Some(inspector), bytes @ 1..) =
            (&self.link.inspector, connection.take_bytes_received())
        {
            inspector.note_received(&self.address, bytes);
        }
        match broken {
            Poll::Pending if queue == Queue::Closed && connection.is_idle() => Poll::Ready(None),
            broken => broken.map(Some),
        }
    }

    fn take_requests(&mut self, connection: &mut Connection, context: &mut Context) -> Queue {
        while connection.has_room() && (self.writes == Writes::Merged || connection.unsent() == 0) {
            match self.queue.poll_recv(context) {
                Poll::Ready(Some((batch, answer))) => self.admit(connection, batch, answer),
                Poll::Ready(None) => return Queue::Closed,
                Poll::Pending => return Queue::Empty,
            }
        }
        Queue::Waiting
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Queue {
    Empty,
    /// More may be in it, for after the next write.
    Waiting,
    Closed,
}
