//! zip and tar. Each entry is read as it is unpacked, and its path is only ever a name to show.

use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::DeflateDecoder;
use rawzip::time::ZipDateTimeKind;
use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive};

use super::found::Found;
use super::input::{Input, Origin, damaged};
use crate::base::clock::Timestamp;
use crate::base::text::printable;

const MOST_NESTED: usize = 3;
const LONGEST_NAME: usize = 300;
/// These are zips too, of thousands of files that tell nothing.
const NOT_EVIDENCE: [(&str, &str); 2] =
    [("META-INF/MANIFEST.MF", "a Java archive"), ("[Content_Types].xml", "an office document")];

#[derive(Clone, Copy)]
pub enum Format {
    Zip,
    Tar,
}

pub fn format_of(head: &[u8]) -> Option<Format> {
    if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
        return Some(Format::Zip);
    }
    let magic = head.get(257..263)?;
    (magic == b"ustar\0" || magic == b"ustar " && head.contains(&0)).then_some(Format::Tar)
}

/// Adds a [`Found`] for each entry. After an error, those that were read before it are kept.
pub fn read(format: Format, input: Input, name: &str, files: &mut Vec<Found>) -> Result<()> {
    let mut origin = input.origin.clone();
    origin.depth += 1;
    ensure!(
        origin.depth <= MOST_NESTED,
        "it is an archive inside {MOST_NESTED} others; unpack it yourself if that is right"
    );
    let before = files.len();
    let mut archive = Archive { name, origin, changed: input.changed, files };
    match format {
        Format::Zip => archive.read_zip(input)?,
        Format::Tar => archive.read_tar(input)?,
    }
    ensure!(files.len() > before, "it is an archive with no files");
    Ok(())
}

struct Archive<'a> {
    name: &'a str,
    origin: Origin,
    changed: Timestamp,
    files: &'a mut Vec<Found>,
}

impl Archive<'_> {
    fn read_tar(&mut self, input: Input) -> Result<()> {
        let mut tar = tar::Archive::new(input.content);
        for entry in tar.entries()? {
            let entry = entry.map_err(|error| damaged("tar", error))?;
            self.origin.count_entry()?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let (kind, size) = (entry.header().entry_type(), entry.size());
            self.origin.expect_size(size)?;
            let seconds = entry.header().mtime().ok().and_then(|it| u32::try_from(it).ok());
            let changed = seconds.map(|seconds| Timestamp(i64::from(seconds) * 1000));
            let content: Result<Box<dyn Read>> = match kind {
                _ if kind.is_dir() || kind.is_pax_global_extensions() => continue,
                // Its holes take no room in the archive.
                _ if kind.is_gnu_sparse() => Ok(Box::new(self.origin.limited("tar", entry))),
                _ if kind.is_file() => Ok(Box::new(Whole { entry, left: size })),
                _ => Err(anyhow!("it is a link or a device, and is not followed")),
            };
            self.read_entry(&path, changed, content)?;
        }
        Ok(())
    }

    /// A zip's index is at its end, so one that comes as a stream is first copied.
    fn read_zip(&mut self, input: Input) -> Result<()> {
        let (file, problem) = input.into_file()?;
        problem.map_or(Ok(()), Err)?;
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let zip = ZipArchive::from_file(file, &mut buffer).ok();
        let zip =
            zip.context("its zip is cut short or damaged: the index at its end is missing")?;
        self.check_index(&zip, &mut buffer)?;
        let mut entries = zip.entries(&mut buffer);
        while let Some(entry) = entries.next_entry()? {
            if entry.is_dir() {
                continue;
            }
            let content = || -> Result<Box<dyn Read>> {
                ensure!(!entry.flags().is_encrypted(), "it is encrypted; unpack it yourself");
                ensure!(!entry.mode().is_symlink(), "it is a link, and is not followed");
                let stored = zip.get_entry(entry.wayfinder()).context("it is damaged")?;
                let unpacked: Box<dyn Read> = match entry.compression_method() {
                    CompressionMethod::STORE => Box::new(stored.reader()),
                    CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored.reader())),
                    _ => bail!("it is packed with another method than deflate; unpack it yourself"),
                };
                Ok(Box::new(self.origin.limited("zip", stored.verifying_reader(unpacked))))
            };
            let path = String::from_utf8_lossy(entry.file_path().as_bytes()).replace('\\', "/");
            let content = content();
            self.read_entry(&path, time_of(&entry.last_modified()), content)?;
        }
        Ok(())
    }

    /// The index says at once whether it is past a limit. If it lies, reading stops at the limit.
    fn check_index(&self, zip: &ZipArchive<FileReader>, buffer: &mut [u8]) -> Result<()> {
        let (mut entries, mut size) = (zip.entries(buffer), 0_u64);
        while let Some(entry) = entries.next_entry().ok().context("its zip's index is damaged")? {
            let path = entry.file_path();
            if let Some((_, what)) =
                NOT_EVIDENCE.iter().find(|it| it.0.as_bytes() == path.as_bytes())
            {
                bail!("it is {what}, and no evidence");
            }
            self.origin.count_entry()?;
            size = size.saturating_add(entry.uncompressed_size_hint());
            self.origin.expect_size(size)?;
        }
        Ok(())
    }

    /// It fails only if the rest of the archive is not to be read either.
    fn read_entry(
        &mut self,
        path: &str,
        changed: Option<Timestamp>,
        content: Result<Box<dyn Read + '_>>,
    ) -> Result<()> {
        let path = path.trim_start_matches("./").trim_start_matches('/');
        // macOS adds such a file for each real one.
        let last_part = path.rsplit('/').next().unwrap_or_default();
        if last_part.starts_with('.') || path.starts_with("__MACOSX/") {
            return Ok(());
        }
        let shown =
            printable(&path[path.ceil_char_boundary(path.len().saturating_sub(LONGEST_NAME))..]);
        let changed = changed.filter(|changed| changed.year() > 1980).unwrap_or(self.changed);
        let input = content.and_then(|content| Input::of(content, changed, self.origin.clone()));
        super::read_named(format!("{}/{shown}", self.name), input, self.files);
        Ok(self.origin.check_limits()?)
    }
}

/// A zip's time seldom has a zone. It only stands in for a date that a log leaves out.
fn time_of(time: &ZipDateTimeKind) -> Option<Timestamp> {
    let midnight = Timestamp::midnight(time.year().into(), time.month().into(), time.day().into())?;
    let minutes = i64::from(time.hour()) * 60 + i64::from(time.minute());
    Some(Timestamp(midnight.0 + (minutes * 60 + i64::from(time.second())) * 1000))
}

/// A tar's entry, which would otherwise end without a word where the archive is cut.
struct Whole<R> {
    entry: R,
    left: u64,
}

impl<R: Read> Read for Whole<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.entry.read(buffer)?;
        self.left = self.left.saturating_sub(count as u64);
        match count == 0 && self.left > 0 && !buffer.is_empty() {
            true => Err(io::Error::other("it is cut short, with its archive")),
            false => Ok(count),
        }
    }
}

#[cfg(test)]
mod tests;
