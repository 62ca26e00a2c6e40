//! The channel with which a pool counts its connections, and on which callers queue.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use crate::runtime::go::live::value::Value;

const LONGEST_QUEUE: usize = 1_000_000;

pub struct Channel {
    pub length: u64,
    pub capacity: u64,
    /// The addresses of the goroutines that wait to send or to receive.
    pub waiting: Vec<u64>,
}

impl Channel {
    pub fn read(owner: &Value, path: &str) -> Result<Self> {
        let types = &owner.program.types;
        let address = owner.pages.word(owner.get(path)?.address)?;
        let channel = owner.other(address, types.of_runtime("runtime.hchan")?);
        let length = channel.number("qcount")?;
        let capacity = channel.number("dataqsiz")?;
        ensure!(length <= capacity && channel.number("elemsize")? == 0, "it is no pool's channel");

        let mut waiting = Vec::new();
        for queue in ["sendq.first", "recvq.first"] {
            let entry_type = types.element(&channel.get(queue)?.of)?;
            let goroutine = types.slot(&entry_type, "g")?;
            let next = types.slot(&entry_type, "next")?;
            let mut entry = channel.number(queue)?;
            // The queue changes as it is read, and can then seem to run in a circle.
            let mut seen = HashSet::new();
            while entry != 0 && seen.len() < LONGEST_QUEUE && seen.insert(entry) {
                let bytes = owner.pages.bytes(entry, entry_type.size)?;
                waiting.extend(Some(goroutine.of(&bytes)).filter(|&address| address != 0));
                entry = next.of(&bytes);
            }
        }
        Ok(Self { length, capacity, waiting })
    }
}
