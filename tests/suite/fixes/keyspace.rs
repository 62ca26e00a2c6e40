//! The fixes for memory and for what is stored.
