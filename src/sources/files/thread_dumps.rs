//! Thread dumps, alone or in the middle of a log.

use super::found::Found;
use super::text::{Line, TextImporter, time};
use crate::base::clock::Timestamp;
use crate::base::text::counted;
use crate::runtime::jvm::thread_dump::{Dump, TextReader, read_json, serves_virtual_threads};

/// Room for the JSON of some 50,000 threads.
const LARGEST_JSON: usize = 256 << 20;
const JCMD: &str = "{\"threadDump\"";

#[derive(Default)]
pub struct TextDumps {
    reader: TextReader,
    latest_time: Option<Timestamp>,
    /// The time that was written last before each dump began.
    times: Vec<Option<Timestamp>>,
}

#[derive(Default)]
pub struct JsonDumps {
    document: String,
    is_dump: bool,
    dumps: Vec<Dump>,
}

impl TextImporter for TextDumps {
    fn take(&mut self, line: &Line) -> bool {
        // The JVM's own time stands alone on a line, and a collector's margin must not replace it.
        if line.time.is_some() && !line.text.starts_with("Full thread dump") {
            self.latest_time = line.time.map(|time| time.at);
        }
        let is_taken = self.reader.take(line.text);
        self.times.resize(self.reader.begun(), self.latest_time);
        is_taken
    }

    fn finish(self: Box<Self>, found: &mut Found) {
        add(self.times.into_iter().zip(self.reader.finish()).collect(), found);
    }
}

impl TextImporter for JsonDumps {
    fn take(&mut self, line: &Line) -> bool {
        let text = line.text;
        let first_key = text.strip_prefix('{').unwrap_or(text).trim_start();
        // Inside jcmd's document, `threads` is the key of each container's list.
        let starts_list = first_key.starts_with("\"threads\"") && !self.document.starts_with(JCMD);
        if starts_list || first_key.starts_with(&JCMD[1..]) {
            self.close();
            (self.document, self.is_dump) = (format!("{{{first_key}"), true);
            return true;
        }
        // Every line of such a document starts with one of these.
        let is_json = text.is_empty() || text.starts_with(['"', '{', '}', ']']);
        if self.is_dump && is_json && self.document.len() < LARGEST_JSON {
            self.document.push_str(text);
        } else if self.is_dump {
            self.close();
        }
        self.is_dump
    }

    fn finish(mut self: Box<Self>, found: &mut Found) {
        self.close();
        let timed = |dump: Dump| {
            let written =
                dump.origin.time.as_ref().and_then(|it| time::leading(it, found.file_time));
            (written.map(|(time, _)| time.at), dump)
        };
        add(self.dumps.into_iter().map(timed).collect(), found);
    }
}

impl JsonDumps {
    fn close(&mut self) {
        self.dumps.extend(read_json(&std::mem::take(&mut self.document)));
        self.is_dump = false;
    }
}

fn add(dumps: Vec<(Option<Timestamp>, Dump)>, found: &mut Found) {
    let threads = |dump: &Dump| dump.threads.groups.iter().map(|group| group.threads.len()).sum();
    let Some(most) = dumps.iter().map(|(_, dump)| threads(dump)).max() else { return };
    let contents = match (dumps.len(), counted(most, "thread")) {
        (1, threads) => threads,
        (dumps, threads) => format!("{dumps} dumps of up to {threads}"),
    };
    found.recognise("thread dump", contents);
    for (_, dump) in dumps.iter().filter(|(_, dump)| dump.threads.truncated) {
        let mut names = dump.threads.groups.iter().flat_map(|group| &group.threads);
        found.problems.push(match names.any(|name| serves_virtual_threads(name)) {
            true => {
                "it may lack virtual threads; `jcmd PID Thread.dump_to_file FILE` gives them all"
                    .to_owned()
            }
            false => "the thread dump is cut short, or has only some of the threads".to_owned(),
        });
    }
    found.thread_dumps.extend(dumps);
}
