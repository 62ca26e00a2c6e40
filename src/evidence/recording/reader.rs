//! Reading a recording. Only an index with a few entries a minute is kept in memory.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use zstd::bulk::Decompressor;

use super::Lifetime;
use super::frame::{
    DICTIONARY, EVENTFUL, HEADER_BYTES, Header, LASTING, MAGIC, MARKER, PREAMBLE_BYTES, VERSION,
};
use super::parts::Parts;
use crate::base::clock::Timestamp;
use crate::evidence::{Evidence, Record, Start};

const EMPTY: &str = "the recording ends before its first sample";
const INDEX_STEP: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Recording {
    file: Parts,
    /// Where the last whole frame ends.
    end: u64,
    index: Arc<Index>,
}

#[derive(Clone, Default)]
struct Index {
    span: Option<(Timestamp, Timestamp)>,
    /// Places to start reading, each with the time of the latest record before it.
    places: Vec<(Timestamp, u64)>,
    /// Every copy of each.
    dictionaries: HashMap<u32, Vec<u64>>,
    /// The frames with records that are not said again.
    lasting: Vec<(u64, Lifetime)>,
    eventful: Vec<Timestamp>,
}

/// What a reading could not use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Damage {
    pub frames: u64,
    /// Of kinds that this version does not know.
    pub records: u64,
}

/// Records in the order of writing. It can go on after its end, if the file grows.
#[derive(Default)]
pub struct Records {
    offset: u64,
    pending: VecDeque<Record>,
    dictionary: Option<(u32, Decompressor<'static>)>,
    pub damage: Damage,
}

/// By its content. Pipes are not looked into, since that would use up their first bytes.
pub fn is_recording(path: &Path) -> bool {
    let mut head = Vec::new();
    let mut read = || File::open(path)?.take(MAGIC.len() as u64).read_to_end(&mut head);
    path.is_file() && read().is_ok_and(|count| count > 0) && MAGIC.starts_with(&head)
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        let opened = File::open(path).map_err(anyhow::Error::from).and_then(Self::read_index);
        opened.with_context(|| format!("cannot read {}", path.display()))
    }

    /// The parts of one long watch become one recording. The order of the others is kept.
    pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let opened: Vec<Self> = paths.iter().map(|path| Self::open(path)).try_collect()?;
        let mut joined: Vec<(usize, Self)> = Vec::new();
        for (position, next) in opened.into_iter().enumerate().sorted_by_key(|(_, it)| it.span()) {
            match joined.iter_mut().find(|(_, earlier)| earlier.is_continued_by(&next)) {
                Some((_, earlier)) => {
                    earlier.file.append(earlier.end, next.file);
                    earlier.refresh();
                }
                None => joined.push((position, next)),
            }
        }
        joined.sort_by_key(|(position, _)| *position);
        Ok(joined.into_iter().map(|(_, recording)| recording).collect())
    }

    /// Fails if it was cut before any node or process had answered or failed.
    pub fn check_has_samples(&self) -> Result<()> {
        let mut records = self.records_from(self.span().0);
        while let Some(record) = records.next(self) {
            if matches!(record.evidence, Evidence::Node(_) | Evidence::Process { .. }) {
                return Ok(());
            }
        }
        bail!(EMPTY)
    }

    pub fn start(&self) -> Option<Start> {
        match self.records_from(self.span().0).next(self)?.evidence {
            Evidence::Started(start) => Some(start),
            _ => None,
        }
    }

    /// A next part dates its start from the beginning of the round in which the last one ended. A
    /// recording that was made afterwards, however soon, starts after that end.
    fn is_continued_by(&self, next: &Self) -> bool {
        let Some(start) = self.start().filter(|start| next.start().as_ref() == Some(start)) else {
            return false;
        };
        let ((first, last), (next_first, next_last)) = (self.span(), next.span());
        let last_round = last - Duration::from_millis(start.interval_ms)..=last;
        first < next_first && last_round.contains(&next_first) && last <= next_last
    }

    /// Takes in what has been written since. Returns whether there was any.
    pub fn refresh(&mut self) -> bool {
        let (former_end, mut records) = (self.end, Records::default());
        let length = self.file.len();
        let mut lasting = Vec::new();
        while let Some((offset, header)) = self.next_frame(self.end, length) {
            self.end = offset + HEADER_BYTES as u64 + u64::from(header.packed_bytes);
            Arc::make_mut(&mut self.index).add(offset, header);
            lasting.extend(header.has(LASTING).then_some((offset, header)));
        }
        for (offset, header) in lasting {
            let found = records.unpack(self, offset, header, is_lasting_line);
            let lifetimes = found.iter().map(Lifetime::of).filter(|it| *it != Lifetime::Brief);
            let entries = lifetimes.unique().map(|lifetime| (offset, lifetime));
            Arc::make_mut(&mut self.index).lasting.extend(entries);
        }
        self.end > former_end
    }

    pub fn span(&self) -> (Timestamp, Timestamp) {
        self.index.span.unwrap_or_default()
    }

    /// When the live diagnosis had something new to say, in order.
    pub fn eventful_times(&self) -> &[Timestamp] {
        &self.index.eventful
    }

    /// The records from a little before `start`, led by the earlier ones that still matter then.
    pub fn records_from(&self, start: Timestamp) -> Records {
        let mut records = Records { offset: PREAMBLE_BYTES as u64, ..Records::default() };
        self.skip(&mut records, start);
        records
    }

    /// Moves on to a little before `start`, and keeps those between that still matter then.
    /// Returns whether it passed over any.
    pub fn skip(&self, records: &mut Records, start: Timestamp) -> bool {
        let places = &self.index.places;
        let place = places[..places.partition_point(|(before, _)| *before < start)].last();
        let Some(&(_, offset)) = place.filter(|(_, offset)| *offset > records.offset) else {
            return false;
        };
        let between = std::mem::replace(&mut records.offset, offset)..offset;
        records.pending.retain(|it| Lifetime::of(it) != Lifetime::Brief);
        let mut seen = HashSet::new();
        let earlier = self.index.lasting.iter().rev().filter(|(at, _)| between.contains(at));
        let needed = earlier.filter(|(_, it)| *it == Lifetime::Lasting || seen.insert(it));
        for frame in needed.map(|(at, _)| *at).sorted().dedup() {
            let Some((frame, header)) = self.next_frame(frame, self.end) else { continue };
            let found = records.unpack(self, frame, header, is_lasting_line);
            let lasting = found.into_iter().filter(|it| Lifetime::of(it) != Lifetime::Brief);
            records.pending.extend(lasting);
        }
        true
    }

    fn read_index(file: File) -> Result<Self> {
        let mut preamble = [0; PREAMBLE_BYTES];
        file.read_exact_at(&mut preamble, 0).ok().context(EMPTY)?;
        let version = preamble.strip_prefix(MAGIC).context("it is not a recording")?;
        let version = u32::from_le_bytes(version.try_into()?);
        ensure!(
            version <= VERSION,
            "it is in recording format {version}, and this rediag reads up to {VERSION}; use a newer rediag"
        );
        let mut recording =
            Self { file: Parts::of(file), end: PREAMBLE_BYTES as u64, index: Arc::default() };
        recording.refresh();
        ensure!(recording.index.span.is_some(), EMPTY);
        Ok(recording)
    }

    /// The first whole frame at or after `offset` that ends by `limit`.
    fn next_frame(&self, mut offset: u64, limit: u64) -> Option<(u64, Header)> {
        let mut bytes = [0; HEADER_BYTES];
        while offset < limit {
            self.file.read_exact_at(&mut bytes, offset).ok()?;
            if let Some(header) = Header::parse(&bytes) {
                let end = offset + HEADER_BYTES as u64 + u64::from(header.packed_bytes);
                return (end <= limit).then_some((offset, header));
            }
            offset = self.next_marker(offset + 1)?;
        }
        None
    }

    fn next_marker(&self, mut offset: u64) -> Option<u64> {
        let mut block = [0; 8192];
        loop {
            let count = self.file.read_at(&mut block, offset).ok()?;
            if let Some(position) = memchr::memmem::find(&block[..count], MARKER) {
                return Some(offset + position as u64);
            }
            offset += count.checked_sub(MARKER.len())? as u64 + 1;
        }
    }

    fn payload(&self, offset: u64, header: Header, with: &mut Decompressor) -> Option<Vec<u8>> {
        let mut packed = vec![0; header.packed_bytes as usize];
        self.file.read_exact_at(&mut packed, offset + HEADER_BYTES as u64).ok()?;
        let is_intact = crc32fast::hash(&packed) == header.checksum;
        is_intact.then(|| with.decompress(&packed, header.plain_bytes as usize).ok())?
    }

    fn decompressor(&self, dictionary: u32) -> Option<Decompressor<'static>> {
        let text = self.index.dictionaries.get(&dictionary)?.iter().find_map(|&offset| {
            let (offset, header) = self.next_frame(offset, self.end)?;
            self.payload(offset, header, &mut Decompressor::new().ok()?)
        });
        Decompressor::with_dictionary(&text?).ok()
    }
}

impl Index {
    fn add(&mut self, offset: u64, header: Header) {
        if header.has(DICTIONARY) {
            return self.dictionaries.entry(header.dictionary).or_default().push(offset);
        }
        let (first, last) = self.span.unwrap_or((header.first, header.first));
        if last > self.places.last().map_or(first, |(before, _)| *before) + INDEX_STEP {
            self.places.push((last, offset));
        }
        self.span = Some((first, last.max(header.last)));
        self.eventful.extend(header.has(EVENTFUL).then_some(last.max(header.last)));
    }
}

impl Records {
    pub fn peek(&mut self, recording: &Recording) -> Option<&Record> {
        while self.pending.is_empty() {
            let (offset, header) = recording.next_frame(self.offset, recording.end)?;
            self.damage.frames += u64::from(offset != self.offset);
            self.offset = offset + HEADER_BYTES as u64 + u64::from(header.packed_bytes);
            if !header.has(DICTIONARY) {
                self.pending = self.unpack(recording, offset, header, |_| true).into();
            }
        }
        self.pending.front()
    }

    pub fn next(&mut self, recording: &Recording) -> Option<Record> {
        self.peek(recording)?;
        self.pending.pop_front()
    }

    fn unpack(
        &mut self,
        recording: &Recording,
        offset: u64,
        header: Header,
        is_wanted: fn(&str) -> bool,
    ) -> Vec<Record> {
        if self.dictionary.as_ref().is_none_or(|(id, _)| *id != header.dictionary) {
            self.dictionary =
                Some(header.dictionary).zip(recording.decompressor(header.dictionary));
        }
        let plain =
            self.dictionary.as_mut().and_then(|(_, with)| recording.payload(offset, header, with));
        let Some(text) = plain.and_then(|plain| String::from_utf8(plain).ok()) else {
            self.damage.frames += 1;
            return Vec::new();
        };
        let parsed = text.lines().filter(|line| is_wanted(line)).map(serde_json::from_str);
        parsed.filter_map(|record| record.inspect_err(|_| self.damage.records += 1).ok()).collect()
    }
}

/// Spares parsing the nodes' samples, which are most of every frame.
fn is_lasting_line(line: &str) -> bool {
    !line.split_once(',').is_some_and(|(_, rest)| rest.starts_with(r#""is":{"node":"#))
}
