//! Whether a node has the memory to answer. A reply counts against maxmemory until it is sent.

use crate::evidence::server_output::info::Info;

/// A reply this small is gone in one write.
const SMALL_REPLY_BYTES: f64 = 16_384.0;
/// This much fits the buffer that INFO already needs.
const FREE_REPLY_BYTES: f64 = 4096.0;
/// From 7.0, the first call of a command gets it a latency histogram, which stays.
const HISTOGRAM_BYTES: f64 = 32_768.0;
/// The server shrinks and regrows our connection's two buffers, so INFO may not have counted them.
const OWN_BUFFER_BYTES: f64 = 40_960.0;
/// A reply is built in a buffer that doubles, and is then copied.
const COPIES: f64 = 4.0;
/// Several times what all of our questions take.
const CLOGGED_BYTES: f64 = 1_048_576.0;

pub struct Headroom {
    /// None without a limit.
    bytes: Option<f64>,
    /// The node says nothing of its memory, or a few kilobytes change nothing for it.
    allows_anything_small: bool,
    keeps_histograms: bool,
}

impl Headroom {
    pub fn of(info: &Info, is_evicting: bool) -> Self {
        let is_known = info.get("used_memory").is_some();
        let policy = info.get("maxmemory_policy").unwrap_or_default();
        let never_evicts = policy == "noeviction"
            || (policy.starts_with("volatile") && info.keyspace_total("expires") == 0.0);
        // A node that already refuses writes has nothing more to lose.
        let bytes = info.headroom().filter(|bytes| !never_evicts || *bytes > 0.0);
        Self {
            bytes: if is_known { bytes } else { Some(0.0) },
            allows_anything_small: !is_known || never_evicts || is_evicting || is_clogged(info),
            keeps_histograms: info.major_version() >= Some(7),
        }
    }

    /// Sets the memory aside, if there is enough.
    pub fn reserve(&mut self, reply_bytes: f64, is_first_call: bool) -> bool {
        let Some(left) = &mut self.bytes else { return true };
        let for_reply = if reply_bytes > FREE_REPLY_BYTES { COPIES * reply_bytes } else { 0.0 };
        let for_histogram = f64::from(is_first_call && self.keeps_histograms) * HISTOGRAM_BYTES;
        let needed = for_reply + for_histogram;
        let is_harmless = self.allows_anything_small && reply_bytes <= SMALL_REPLY_BYTES;
        let has_room = needed <= (*left - OWN_BUFFER_BYTES).max(0.0);
        if has_room {
            *left -= needed;
        }
        has_room || is_harmless
    }
}

/// Whether clients hold so much that finding out which of them does is worth a few kilobytes.
fn is_clogged(info: &Info) -> bool {
    let number = |field| info.number(field).unwrap_or(0.0);
    let usual = number("connected_clients") * OWN_BUFFER_BYTES;
    number("mem_clients_normal") - usual > CLOGGED_BYTES
}
