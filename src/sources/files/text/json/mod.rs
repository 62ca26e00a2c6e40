//! Logs in JSON: a record to a line, or an export that has a list of them.

mod documents;
mod fields;
mod record;

pub use documents::{Documents, starts_document};
pub use record::Record;
