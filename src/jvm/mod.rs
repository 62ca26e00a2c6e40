//! Readers of what a JVM writes. They do no I/O, so files and live processes share them.

pub mod heap_dump;
pub mod thread_dump;
