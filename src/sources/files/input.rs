//! A file, a pipe, standard input or an archive's entry, unpacked if it is compressed.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::clock::Timestamp;
use crate::base::disk::has_room_for;
use crate::base::text::printable;

pub const STANDARD_INPUT: &str = "-";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const HEAD_BYTES: u64 = 512;
/// The most repetitive logs and heaps pack about 300 to 1, and gzip never packs above 1,032 to 1.
const MOST_EXPANSION: u64 = 600;
const ALWAYS_UNPACKED: u64 = 256 << 20;
const MOST_UNPACKED: u64 = 1 << 40;
const MOST_ENTRIES: u64 = 10_000;
const COPIED_AT_ONCE: u64 = 64 << 20;

pub struct Input<'a> {
    /// The first bytes of `content`.
    pub head: Vec<u8>,
    pub content: Box<dyn Read + 'a>,
    /// The file, if `content` is exactly its bytes, so that it can be mapped.
    plain_file: Option<File>,
    pub changed: Timestamp,
    pub origin: Origin,
}

/// The file that the user named. All that is unpacked from it shares its limits.
#[derive(Clone)]
pub struct Origin {
    /// It is drawn only on a terminal.
    pub progress: ProgressBar,
    size: Option<u64>,
    unpacked: Rc<Unpacked>,
    /// How many archives the input is inside.
    pub depth: usize,
}

#[derive(Default)]
struct Unpacked {
    bytes: Cell<u64>,
    entries: Cell<u64>,
}

/// Why unpacking stopped. Each layer above passes it on as it is.
#[derive(Debug, thiserror::Error)]
enum Stopped {
    #[error(
        "it unpacks to over {MOST_EXPANSION} times its size or 1 TB, where reading stopped; \
         unpack it yourself if that is right"
    )]
    TooLarge,
    #[error("it has over 10,000 entries, where reading stopped; unpack those that matter")]
    TooMany,
    #[error("its {0} is cut short or damaged")]
    Damaged(&'static str),
}

impl<'a> Input<'a> {
    pub fn open(path: &Path) -> Result<Self> {
        let file = match path.to_str() {
            Some(STANDARD_INPUT) => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            _ => File::open(path)?,
        };
        let metadata = file.metadata()?;
        let size = metadata.is_file().then_some(metadata.len());
        let changed =
            Timestamp(0) + metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let progress = progress_bar(path, size);
        let content = Box::new(progress.wrap_read(file.try_clone()?));
        let origin = Origin { progress, size, unpacked: Rc::default(), depth: 0 };
        let mut input = Self::of(content, changed, origin)?;
        let is_packed = input.origin.unpacked.bytes.get() > 0;
        input.plain_file = (size.is_some() && !is_packed).then_some(file);
        Ok(input)
    }

    pub fn of(content: Box<dyn Read + 'a>, changed: Timestamp, origin: Origin) -> Result<Self> {
        let (mut head, mut content) = with_head(content)?;
        if head.starts_with(GZIP_MAGIC) {
            (head, content) = with_head(origin.limited("gzip", MultiGzDecoder::new(content)))?;
        } else if head.starts_with(ZSTD_MAGIC) {
            (head, content) = with_head(origin.limited("zstd", zstd::Decoder::new(content)?))?;
        }
        ensure!(!head.is_empty(), "it is empty");
        Ok(Self { head, content, plain_file: None, changed, origin })
    }

    /// For a format that cannot be read from its start to its end. If not all of it could be
    /// copied, the file has what came before, and the error is beside it.
    pub fn into_file(mut self) -> Result<(File, Option<anyhow::Error>)> {
        if let Some(file) = self.plain_file {
            return Ok((file, None));
        }
        // It has no name, so nobody else can open it and nothing is left behind.
        let copy = tempfile::tempfile().context("no temporary file can be made; set TMPDIR")?;
        let problem = fill(&copy, &mut self.content).err();
        Ok((copy, problem))
    }
}

impl Origin {
    /// What a decoder of this format gives, for as long as that is within the limit.
    pub fn limited<R: Read>(&self, format: &'static str, decoder: R) -> Limited<R> {
        Limited { decoder, format, origin: self.clone() }
    }

    /// Refuses at once what an archive says that it has, if that is past the limit.
    pub fn expect_size(&self, bytes: u64) -> io::Result<()> {
        within(bytes, self.size.unwrap_or(u64::MAX))
    }

    pub fn count_entry(&self) -> io::Result<()> {
        self.unpacked.entries.update(|entries| entries + 1);
        self.check_limits()
    }

    pub fn check_limits(&self) -> io::Result<()> {
        if self.unpacked.entries.get() > MOST_ENTRIES {
            return Err(io::Error::other(Stopped::TooMany));
        }
        within(self.unpacked.bytes.get(), self.size.unwrap_or_else(|| self.progress.position()))
    }
}

/// A decoder's own words may quote the file, so they are left out.
pub fn damaged(format: &'static str, error: io::Error) -> io::Error {
    let is_explained = error.get_ref().is_some_and(|inner| inner.is::<Stopped>());
    if is_explained { error } else { io::Error::other(Stopped::Damaged(format)) }
}

fn within(unpacked: u64, packed: u64) -> io::Result<()> {
    let limit = packed.saturating_mul(MOST_EXPANSION).clamp(ALWAYS_UNPACKED, MOST_UNPACKED);
    if unpacked > limit { Err(io::Error::other(Stopped::TooLarge)) } else { Ok(()) }
}

pub struct Limited<R> {
    decoder: R,
    format: &'static str,
    origin: Origin,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.origin.check_limits()?;
        let count = self.decoder.read(buffer).map_err(|error| damaged(self.format, error))?;
        self.origin.unpacked.bytes.update(|bytes| bytes + count as u64);
        Ok(count)
    }
}

fn with_head<'a>(mut input: impl Read + 'a) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}

fn fill(copy: &File, content: &mut impl Read) -> Result<()> {
    let mut output = BufWriter::with_capacity(1 << 20, copy);
    loop {
        ensure!(
            has_room_for(&rustix::fs::fstatvfs(copy)?, COPIED_AT_ONCE),
            "there is no room to unpack it; set TMPDIR to a folder on a larger disk"
        );
        if io::copy(&mut content.take(COPIED_AT_ONCE), &mut output)? == 0 {
            return Ok(output.flush()?);
        }
    }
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
