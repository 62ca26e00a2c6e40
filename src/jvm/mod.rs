//! Readers of what a JVM writes. They do no I/O, so files and live processes share them.

pub mod heap_dump;
pub mod thread_dump;

/// Makes a property test the same on every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        cases: 128,
        ..Default::default()
    }
}
