//! Throwaway servers on loopback, with an incident staged on them.

pub mod servers;
