//! Readers of the servers' replies, shared by the live sampler and the importers.
//!
//! They skip what they do not know, and drop whatever could be a password or a value.

pub mod client_list;
pub mod cluster_nodes;
pub mod info;
pub mod key_name;
pub mod slow_log;

/// What rediag calls its own connections, so that they can be left out of the evidence.
pub const OWN_CLIENT_NAME: &str = "rediag";
