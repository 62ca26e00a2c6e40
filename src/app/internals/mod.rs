//! What the benchmarks need beyond the binary and the public API. No promise covers it.

pub mod parsers;
pub mod recording;
