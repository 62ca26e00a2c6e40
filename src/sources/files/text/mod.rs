//! Text files, a line at a time and in constant memory. One file may hold several kinds of thing.
//!
//! Importers see each line as its program wrote it. Whatever a terminal, a ticket or a collector
//! has put around it is taken off here.

mod batch;
mod blocks;
mod json;
mod margin;
mod prefix;
pub mod time;
mod unwrapper;

use std::io::Read;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::Result;
use batch::Batch;
use blocks::{Block, Blocks};
use time::WrittenTime;
use unwrapper::Unwrapper;

use super::found::Found;
use crate::base::clock::Timestamp;

const BLOCKS_AHEAD: usize = 4;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Without its margin, and trimmed.
    pub text: &'a str,
    /// The time in front of it.
    pub time: Option<WrittenTime>,
    /// When the file was last changed.
    pub file_time: Timestamp,
    /// The file ends without a line break, so this last line may have been cut.
    pub is_unfinished: bool,
    /// Counted from 1. What a JSON record holds has the number of the record's first line.
    pub number: u64,
    pub form: Form,
    /// What may give the level of a line that has none: a collector's prefix, or a record's field.
    pub label: &'a str,
    margin: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Plain,
    /// A program's own JSON record, on one line.
    Record,
    /// A line of a stack trace that the record before it held.
    RestOfRecord,
    /// It should have been a JSON record.
    Damaged,
}

pub trait TextImporter {
    /// Says whether the line was of its kind; the importers after it then do not see the line.
    fn take(&mut self, line: &Line) -> bool;
    fn finish(self: Box<Self>, found: &mut Found);
}

impl Line<'_> {
    /// Who wrote it, in the words of its margin, such as a pod's name. It is often empty.
    pub fn sender(&self) -> String {
        prefix::names_in(self.margin, self.file_time).join(" ")
    }
}

/// After an error, the importers still have the lines before it.
///
/// Unwrapping the lines takes about as long as importing them, so another thread does it meanwhile.
pub fn read(
    input: impl Read,
    file_time: Timestamp,
    importers: &mut [Box<dyn TextImporter>],
) -> Result<()> {
    let mut import = |batch: Batch| {
        for line in batch.lines(file_time) {
            importers.iter_mut().any(|importer| importer.take(&line));
        }
    };
    thread::scope(|scope| {
        let (block_sender, block_receiver) = mpsc::channel();
        let (batch_sender, batches) = mpsc::channel();
        let unwrapping = move || unwrap_each(block_receiver, batch_sender, file_time);
        let unwrapping = thread::Builder::new().spawn_scoped(scope, unwrapping)?;
        let mut outcome = Ok(());
        for (index, block) in Blocks::new(input).enumerate() {
            match block.map(|block| block_sender.send(block)) {
                Ok(Ok(())) if index < BLOCKS_AHEAD => {}
                Ok(Ok(())) => batches.recv().into_iter().for_each(&mut import),
                Ok(Err(_)) => break,
                Err(error) => outcome = Err(error),
            }
        }
        drop(block_sender);
        batches.into_iter().for_each(import);
        unwrapping.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(outcome?)
    })
}

/// Gives a batch for each block, and one more.
fn unwrap_each(
    blocks: Receiver<Block>,
    batches: Sender<Batch>,
    file_time: Timestamp,
) -> Result<()> {
    let mut unwrapper = Unwrapper::new(file_time);
    let outcome = blocks.into_iter().try_for_each(|block| {
        _ = batches.send(unwrapper.lines_of(&block)?);
        Ok(())
    });
    _ = batches.send(unwrapper.last_lines());
    outcome
}

#[cfg(test)]
mod tests;
