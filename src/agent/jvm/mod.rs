//! A HotSpot JVM on this host, reached without any of the JDK's tools.
//!
//! `native/` and `java/` are the part that is loaded into it. `classes/` is `java/` compiled,
//! checked in so that building needs no JDK.

pub mod attach;
pub mod jars;
pub mod load;
pub mod perf_data;
mod readiness;
