//! A file, a pipe or standard input, unpacked if it is gzipped, with a progress bar.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::clock::Timestamp;
use crate::base::text::printable;

pub const STANDARD_INPUT: &str = "-";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const HEAD_BYTES: u64 = 512;
/// The most repetitive logs and heaps pack about 300 to 1, and nothing packs above 1,032 to 1.
const MOST_EXPANSION: u64 = 600;
const ALWAYS_UNPACKED: u64 = 256 << 20;

pub struct Input {
    /// The first bytes of `content`.
    pub head: Vec<u8>,
    pub content: Box<dyn Read>,
    /// The file, if `content` is exactly its bytes, so that it can be mapped.
    pub plain_file: Option<File>,
    pub changed: Timestamp,
    /// It is drawn only on a terminal.
    pub progress: ProgressBar,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let file = match path.to_str() {
            Some(STANDARD_INPUT) => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            _ => File::open(path)?,
        };
        let metadata = file.metadata()?;
        let size = metadata.is_file().then_some(metadata.len());
        let progress = progress_bar(path, size);
        let (mut head, mut content) = with_head(progress.wrap_read(file.try_clone()?))?;
        let is_packed = head.starts_with(GZIP_MAGIC);
        if is_packed {
            let decoder = MultiGzDecoder::new(content);
            (head, content) = with_head(Unpacked { decoder, packed: progress.clone(), given: 0 })?;
        }
        ensure!(!head.is_empty(), "it is empty");
        let changed =
            Timestamp(0) + metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let plain_file = (size.is_some() && !is_packed).then_some(file);
        Ok(Self { head, content, plain_file, changed, progress })
    }
}

fn with_head(mut input: impl Read + 'static) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}

fn progress_bar(path: &Path, size: Option<u64>) -> ProgressBar {
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{msg} {wide_bar} {bytes} of {total_bytes}"),
        None => (ProgressBar::no_length(), "{msg} {bytes}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let name = printable(&path.file_name().unwrap_or_default().to_string_lossy());
    bar.with_style(style)
        .with_message(format!("Reading {name}"))
        .with_finish(ProgressFinish::AndClear)
}

struct Unpacked {
    decoder: MultiGzDecoder<Box<dyn Read>>,
    packed: ProgressBar,
    given: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let packed = self.packed.length().unwrap_or(self.packed.position());
        if self.given > ALWAYS_UNPACKED.max(packed.saturating_mul(MOST_EXPANSION)) {
            return Err(io::Error::other(format!(
                "it unpacks to over {MOST_EXPANSION} times its size, where reading stopped; \
                 unpack it yourself if that is right"
            )));
        }
        let broken =
            |error| io::Error::other(format!("its gzip is cut short or damaged ({error})"));
        let count = self.decoder.read(buffer).map_err(broken)?;
        self.given += count as u64;
        Ok(count)
    }
}
