//! How the program treats its host and its user: processes, files, passwords and counters.

mod certificates;
mod children;
mod collectors;
mod files;
mod passwords;
