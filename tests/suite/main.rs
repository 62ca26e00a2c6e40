//! Tests of the real binary and the public API, on real servers and JVMs. They share one
//! executable so that they are linked once.

mod support;

mod agent;
mod architecture;
mod client;
mod connecting;
mod console;
mod faults;
mod fixes;
mod glance;
mod go;
mod hosts;
mod import_dumps;
mod import_text;
mod keys;
mod keyspace;
mod lab;
mod lettuce;
mod manners;
mod manual;
mod mget;
mod outside;
mod playbooks;
mod pools;
mod python;
mod recording;
mod report;
mod sampling;
mod scenarios;
mod server_logs;
mod silence;
mod topology_storm;
mod triage;
mod unattended;
mod verify;
mod watching;
