//! Whether SIGQUIT is safe to send. It kills any process that is not ready for it, and that
//! includes a JVM in its first milliseconds, and one started with `-Xrs`.

use anyhow::{Result, bail};

use super::launcher;
use super::perf_data::PerfData;
use crate::runtime::process::Process;

const SIGQUIT_BIT: u64 = 1 << 2;

pub const WITHOUT_ATTACH: &str = "CPU, memory and sockets are still read, but no deadlock can be \
    proved. `kill -3` makes the JVM print a thread dump to its own output, which `rediag report` reads";

pub fn check(process: &Process) -> Result<()> {
    if !launcher::is_jvm(process) {
        bail!("it is not a JVM");
    }
    if process.mapped_file(|path| path.contains("/libj9vm")).is_some() {
        bail!("it is an OpenJ9 JVM, and rediag attaches only to HotSpot");
    }
    if is_attach_disabled(process) {
        bail!("the JVM was started with -XX:+DisableAttachMechanism. {WITHOUT_ATTACH}");
    }
    if !(catches_sigquit(process) && has_signal_dispatcher(process) && process.is_alive()) {
        bail!(
            "the JVM is not ready for the signal that starts an attach, so none was sent: it is \
             still starting, or it runs with -Xrs and its socket in /tmp was deleted"
        );
    }
    Ok(())
}

fn is_attach_disabled(process: &Process) -> bool {
    let perf_data = PerfData::read(process, PerfData::locate(process).as_deref());
    let on_command_line = || {
        let settings = process.read("environ") + &process.read("cmdline");
        settings.rfind("-XX:+DisableAttachMechanism")
            > settings.rfind("-XX:-DisableAttachMechanism")
    };
    let capabilities = perf_data.text("sun.rt.jvmCapabilities");
    capabilities.map_or_else(on_command_line, |capabilities| capabilities.starts_with('0'))
}

fn catches_sigquit(process: &Process) -> bool {
    let caught = process.status("SigCgt").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    caught.is_some_and(|mask| mask & SIGQUIT_BIT != 0)
}

/// A program that embeds a JVM may catch the signal itself, and take it as an order to quit.
fn has_signal_dispatcher(process: &Process) -> bool {
    let names = process.thread_names();
    // Older builds of JDK 8 do not name their threads, so there only the launcher is trusted.
    let is_unnamed_launcher = names.len() > 6 && names.iter().all(|name| name == "java\n");
    is_unnamed_launcher || names.iter().any(|name| name.starts_with("Signal Dispatch"))
}
