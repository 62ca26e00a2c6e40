//! The parts that make traffic of their own: `verify` tries a cure on the user's cluster, and `lab`
//! stages incidents on servers that it starts.

pub mod lab;
pub mod verify;
