//! Reading an application's process: from the kernel for any program, and from inside for the
//! runtimes that rediag knows. It knows nothing of servers or playbooks.

pub mod jvm;
pub mod process;
