//! The counters that HotSpot keeps in a shared file. Reading them does not touch the JVM.

use std::collections::HashMap;
use std::io::Read;

use crate::runtime::process::Process;

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
const LARGEST_FILE: u64 = 2 << 20;
const MOST_COLLECTORS: usize = 4;

/// Empty if the JVM keeps no such file, as with `-XX:+PerfDisableSharedMem`.
#[derive(Default)]
pub struct PerfData {
    numbers: HashMap<String, i64>,
    texts: HashMap<String, String>,
}

impl PerfData {
    /// Looking for it reads the process's whole memory map, so keep the answer.
    pub fn locate(process: &Process) -> Option<String> {
        let name = format!("/{}", process.own_pid);
        process.mapped_file(|path| path.contains("/hsperfdata_") && path.ends_with(&name))
    }

    pub fn read(process: &Process, path: Option<&str>) -> Self {
        let (mut bytes, mut data) = (Vec::new(), Self::default());
        if let Some(file) = path.and_then(|path| process.open_file(path).ok()) {
            let _ = file.take(LARGEST_FILE).read_to_end(&mut bytes);
        }
        data.add_entries(&bytes);
        data
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.texts.get(name).map(String::as_str)
    }

    /// The time for which the collectors have paused the application.
    pub fn gc_ms(&self) -> Option<u64> {
        let ticks = self.pause_ticks()? as f64;
        let ticks_a_second = *self.numbers.get("sun.os.hrt.frequency")? as f64;
        Some((ticks * 1000.0 / ticks_a_second) as u64)
    }

    fn pause_ticks(&self) -> Option<i64> {
        let mut total = None;
        for collector in 0..MOST_COLLECTORS {
            // Shenandoah alone counts whole cycles, during which the application runs. Its pauses
            // show only in the time spent at safepoints.
            let name = self.text(&format!("sun.gc.collector.{collector}.name"));
            if name.is_some_and(|name| name.starts_with("Shenandoah")) {
                return self.numbers.get("sun.rt.safepointTime").copied();
            }
            if let Some(&ticks) = self.numbers.get(&format!("sun.gc.collector.{collector}.time")) {
                total = Some(ticks.saturating_add(total.unwrap_or(0)));
            }
        }
        total
    }

    fn add_entries(&mut self, file: &[u8]) -> Option<()> {
        let mut at = word(file, 24).filter(|_| file.starts_with(&MAGIC))?;
        for _ in 0..word(file, 28)? {
            let entry = file.get(at..at + word(file, at)?)?;
            let name = text_until_nul(entry.get(word(entry, 4)?..)?);
            let value = entry.get(word(entry, 16)?..)?;
            match entry[12] {
                b'J' => _ = self.numbers.insert(name, i64::from_ne_bytes(*value.first_chunk()?)),
                _ => _ = self.texts.insert(name, text_until_nul(value)),
            }
            at += entry.len();
        }
        Some(())
    }
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn text_until_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
