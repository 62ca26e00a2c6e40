//! The JVM: a running HotSpot, reached without any of the JDK's tools, and the dumps that it writes.
//!
//! `native/` and `java/` are the part that is loaded into it. `classes/` is `java/` compiled,
//! checked in so that building needs no JDK.

pub mod attach;
pub mod heap_dump;
pub mod jars;
pub mod load;
pub mod perf_data;
mod readiness;
pub mod thread_dump;
