//! Where evidence comes from: live servers, their keys, applications and files. No source judges
//! what it reads.

pub mod agent;
pub mod files;
pub mod gate;
pub mod keyspace;
pub mod servers;
