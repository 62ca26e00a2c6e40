//! Thread dumps of any runtime, alone or in the middle of a log.

use super::found::Found;
use super::text::time::{self, WrittenTime};
use super::text::{Line, TextImporter};
use crate::base::text::counted;
use crate::runtime::RUNTIMES;
use crate::runtime::dumps::TextDumpReader;

/// One for each format of each runtime.
pub fn importers() -> Vec<Box<dyn TextImporter>> {
    let mut importers: Vec<Box<dyn TextImporter>> = Vec::new();
    for reader in RUNTIMES.iter().flat_map(|runtime| runtime.text_dump_readers()) {
        importers.push(Box::new(DumpImporter { reader, latest_time: None, times: Vec::new() }));
    }
    importers
}

struct DumpImporter {
    reader: Box<dyn TextDumpReader>,
    latest_time: Option<WrittenTime>,
    /// The time that was written last before each dump began.
    times: Vec<Option<WrittenTime>>,
}

impl TextImporter for DumpImporter {
    fn take(&mut self, line: &Line) -> bool {
        if let Some(time) = line.time.filter(|_| self.reader.accepts_time_of(line.text)) {
            self.latest_time = Some(time);
        }
        let is_taken = self.reader.take(line.text);
        self.times.resize(self.reader.begun(), self.latest_time);
        is_taken
    }

    fn finish(self: Box<Self>, found: &mut Found) {
        let dumps = self.reader.finish();
        let Some(most) = dumps.iter().map(|dump| dump.of.threads.count()).max() else { return };
        let contents = match (dumps.len(), counted(most, "thread")) {
            (1, threads) => threads,
            (dumps, threads) => format!("{dumps} dumps of up to {threads}"),
        };
        found.recognise("thread dump", contents);
        for (dump, time_before) in dumps.into_iter().zip(self.times) {
            let written =
                dump.written_time.as_ref().and_then(|it| time::leading(it, found.file_time));
            let time = written.map(|(time, _)| time).or(time_before);
            found.guess_time(time.and_then(|time| time.lacks.guess()));
            found.problems.extend(dump.problem);
            found.thread_dumps.push((time.map(|time| time.at), dump.of));
        }
    }
}
