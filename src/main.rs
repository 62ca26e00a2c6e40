//! The `rediag` program.

fn main() {}
