//! rediag is a terminal console for Redis and Valkey incidents. Most of this crate is that program.
#![allow(dead_code, unused_imports)]

mod agent;
pub mod client;
mod clock;
mod connect;
mod consent;
mod evidence;
mod gate;
mod history;
mod import;
mod jvm;
mod lab;
mod playbook;
mod replies;
pub mod reporter;
mod signals;
mod text;
mod verify;
mod watch;
