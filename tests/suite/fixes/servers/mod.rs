//! The fixes for availability, persistence, connections and commands.

mod reaching;
