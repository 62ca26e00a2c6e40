//! One open socket, and the queue that pairs its replies with their callers.
//!
//! A request stays in the queue until its replies have been read, whether or not its caller still
//! waits. That is why a cancelled call cannot shift a reply to someone else.

use std::collections::VecDeque;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep};

use super::command::Batch;
use super::error::{Error, ErrorKind};
use super::frame::Framer;
use super::reply::Replies;
use crate::base::connect::Stream;

/// Values are views into the read buffer, so this is also what one small value can keep alive.
const READ_BUFFER: usize = 64 * 1024;
const LEAST_READ_SPACE: usize = 16 * 1024;
/// With this much unsent, further requests wait in the node's queue, where they can still be
/// cancelled.
const MOST_UNSENT: usize = 1 << 20;

pub type Answer = oneshot::Sender<Result<Replies, Error>>;

struct InFlight {
    framer: Framer,
    deadline: Instant,
    answer: Answer,
}

pub struct Connection {
    stream: Stream,
    outgoing: Vec<u8>,
    written: usize,
    incoming: BytesMut,
    bytes_received: usize,
    in_flight: VecDeque<InFlight>,
    /// Moved only when it fires, which is far less often than requests come.
    watchdog: Pin<Box<Sleep>>,
    time_limit: Duration,
    reply_limit: usize,
}

impl Connection {
    pub fn new(stream: Stream, time_limit: Duration, reply_limit: usize) -> Self {
        Self {
            stream,
            outgoing: Vec::new(),
            written: 0,
            incoming: BytesMut::new(),
            bytes_received: 0,
            in_flight: VecDeque::new(),
            watchdog: Box::pin(tokio::time::sleep(time_limit)),
            time_limit,
            reply_limit,
        }
    }

    pub fn unsent(&self) -> usize {
        self.outgoing.len() - self.written
    }

    pub fn has_room(&self) -> bool {
        self.outgoing.len() < MOST_UNSENT
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Since this was last called.
    pub fn take_bytes_received(&mut self) -> usize {
        std::mem::take(&mut self.bytes_received)
    }

    pub fn enqueue(&mut self, batch: Batch, answer: Answer) {
        if self.outgoing.is_empty() {
            self.outgoing = batch.bytes;
        } else {
            self.outgoing.extend_from_slice(&batch.bytes);
        }
        let deadline = Instant::now() + self.time_limit;
        self.in_flight.push_back(InFlight {
            framer: Framer::expecting(batch.count),
            deadline,
            answer,
        });
    }

    /// Ready once everything that was enqueued has left.
    pub fn poll_write(&mut self, context: &mut Context) -> Poll<Result<(), Error>> {
        if self.outgoing.is_empty() {
            return Poll::Ready(Ok(()));
        }
        let mut stream = Pin::new(&mut self.stream);
        while self.written < self.outgoing.len() {
            let unsent = &self.outgoing[self.written..];
            match ready!(stream.as_mut().poll_write(context, unsent)).map_err(lost)? {
                0 => return Poll::Ready(Err(lost(io::ErrorKind::WriteZero.into()))),
                count => self.written += count,
            }
        }
        ready!(stream.poll_flush(context)).map_err(lost)?;
        (self.outgoing, self.written) = (Vec::new(), 0);
        Poll::Ready(Ok(()))
    }

    /// Hands out replies as they arrive. Ready only when the connection is of no more use.
    pub fn poll_read(&mut self, context: &mut Context) -> Poll<Error> {
        loop {
            if self.incoming.capacity() - self.incoming.len() < LEAST_READ_SPACE {
                self.incoming.reserve(READ_BUFFER);
            }
            let outcome = match pin!(self.stream.read_buf(&mut self.incoming)).poll(context) {
                Poll::Pending => break,
                Poll::Ready(Ok(0)) => Err(lost(io::Error::other("the server closed it"))),
                Poll::Ready(Ok(_)) => Ok(()),
                Poll::Ready(Err(error)) => Err(lost(error)),
            };
            if let Err(error) = outcome.and_then(|()| self.hand_out_replies()) {
                return Poll::Ready(error);
            }
        }
        self.poll_watchdog(context)
    }

    /// Tells every caller that still waits. Only the first one's reply was at fault.
    pub fn fail(self, error: &Error) {
        let mut error = error.clone();
        for request in self.in_flight {
            let others = error.as_kind(ErrorKind::ConnectionLost);
            let _ = request.answer.send(Err(std::mem::replace(&mut error, others)));
        }
    }

    fn hand_out_replies(&mut self) -> Result<(), Error> {
        while let Some(request) = self.in_flight.front_mut() {
            let Some(length) = request.framer.advance(&self.incoming, self.reply_limit)? else {
                return Ok(());
            };
            self.bytes_received += length;
            let replies = Replies::new(self.incoming.split_to(length).freeze());
            if length > READ_BUFFER {
                // Otherwise the connection would hold on to the memory of its largest reply.
                self.incoming = BytesMut::from(&self.incoming[..]);
            }
            if let Some(request) = self.in_flight.pop_front() {
                let _ = request.answer.send(Ok(replies));
            }
        }
        if self.incoming.is_empty() {
            return Ok(());
        }
        Err(Error::protocol("the server sent something that was not asked for"))
    }

    fn poll_watchdog(&mut self, context: &mut Context) -> Poll<Error> {
        while let Some(oldest) = self.in_flight.front() {
            ready!(self.watchdog.as_mut().poll(context));
            if oldest.deadline <= Instant::now() {
                return Poll::Ready(timed_out(self.time_limit));
            }
            self.watchdog.as_mut().reset(oldest.deadline);
        }
        Poll::Pending
    }
}

pub fn timed_out(limit: Duration) -> Error {
    Error::new(ErrorKind::TimedOut, format_args!("no reply within {limit:?}"))
}

fn lost(cause: io::Error) -> Error {
    Error::new(ErrorKind::ConnectionLost, format_args!("the connection was lost: {cause}"))
}
