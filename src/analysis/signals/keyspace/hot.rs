//! The keys and slots that the sampled nodes were busy with.

use schemars::JsonSchema;
use serde::Serialize;

use super::load::Load;
use super::purpose::Purpose;
use crate::analysis::history::History;

#[derive(Serialize, JsonSchema)]
pub struct Traffic {
    pub address: String,
    /// `MONITOR`, `HOTKEYS`, `CLUSTER SLOT-STATS` or `LFU counters`. The last show the use of
    /// keys over the past minutes or hours, and only roughly.
    pub method: String,
    pub seconds: f64,
    /// How many commands on keys MONITOR showed. The next two give shares of CPU time.
    pub commands: Option<u64>,
    /// Busiest first.
    pub keys: Vec<HotKey>,
    /// The share of the three busiest keys together.
    pub top_share: f64,
    pub slot: Option<HotSlot>,
    /// The node's present load.
    pub load: Load,
}

#[derive(Serialize, JsonSchema)]
pub struct HotKey {
    pub address: String,
    pub database: u32,
    pub key: String,
    /// What its name suggests.
    pub purpose: Option<Purpose>,
    pub share: f64,
    /// Its commonest command and sender, which only MONITOR shows.
    pub command: Option<String>,
    pub sender: Option<String>,
    /// As OBJECT FREQ gives it, from 0 to 255.
    pub counter: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct HotSlot {
    pub number: u16,
    pub share: f64,
    pub key_count: u64,
    /// One of its keys.
    pub key: String,
}

pub fn of(history: &History, loads: &[Load]) -> Vec<Traffic> {
    let sampled =
        history.samples.traffic(history.now).into_iter().filter_map(|(address, traffic)| {
            let keys = traffic.hot_keys.iter().map(|hot| HotKey {
                address: address.clone(),
                database: hot.database,
                key: hot.key.clone(),
                purpose: Purpose::of(&hot.key),
                share: hot.share,
                command: hot.command.clone(),
                sender: hot.host.clone(),
                counter: hot.counter,
            });
            Some(Traffic {
                load: loads.iter().find(|load| load.address == *address)?.clone(),
                address: address.clone(),
                method: traffic.method.clone(),
                seconds: traffic.seconds,
                commands: traffic.commands,
                keys: keys.collect(),
                top_share: traffic.hot_keys.iter().take(3).fold(0.0, |sum, hot| sum + hot.share),
                slot: traffic.hottest_slot.as_ref().map(|slot| HotSlot {
                    number: slot.slot,
                    share: slot.share,
                    key_count: slot.key_count,
                    key: slot.key.clone(),
                }),
            })
        });
    sampled.collect()
}
