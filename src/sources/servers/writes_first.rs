//! A stream that reads nothing until something has been written to it, and times the wait.
//!
//! A node at maxclients sends its refusal unasked. The library would drop a reply that came before
//! the first command, and report only that the connection was closed.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::base::connect::Stream;

pub struct WritesFirst {
    stream: Stream,
    has_written: bool,
    /// When the last request that has no answer yet was written.
    asked: Option<Instant>,
    pub wait: Wait,
}

/// From the last write to the first byte of its answer. Unlike a round trip, it leaves out the time
/// that rediag takes to encode a batch and to parse the replies. Clones share one figure.
#[derive(Clone, Default)]
pub struct Wait(Arc<AtomicU64>);

impl Wait {
    pub fn last(&self) -> Duration {
        Duration::from_micros(self.0.load(Ordering::Relaxed))
    }
}

impl WritesFirst {
    pub fn new(stream: Stream) -> Self {
        Self { stream, has_written: false, asked: None, wait: Wait::default() }
    }
}

impl AsyncRead for WritesFirst {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.has_written {
            return Poll::Pending;
        }
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        if let Some(asked) = self.asked.take_if(|_| read.is_ready()) {
            self.wait.0.store(asked.elapsed().as_micros() as u64, Ordering::Relaxed);
        }
        read
    }
}

impl AsyncWrite for WritesFirst {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        // One task both reads and writes, so this wakes the read that was put off.
        if !std::mem::replace(&mut self.has_written, true) {
            context.waker().wake_by_ref();
        }
        self.asked = Some(Instant::now());
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
