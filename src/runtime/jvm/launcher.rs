//! What /proc shows of a JVM, and of the `java` command that started it.

use crate::runtime::process::{Process, command_name};

pub const LAUNCHER: &str = "java";

/// The launcher's options whose value is the next word.
const OPTIONS_WITH_VALUES: &str = "-cp -classpath --class-path -p --module-path --add-modules \
    --upgrade-module-path --limit-modules --add-opens --add-exports --add-reads --patch-module \
    --enable-native-access --source";

pub fn is_jvm(process: &Process) -> bool {
    process.mapped_file(|path| path.ends_with("/libjvm.so")).is_some()
}

/// The jar, without its folder, or the main class.
pub fn program_name(process: &Process) -> Option<String> {
    if command_name(process.pid) != LAUNCHER {
        return None;
    }
    main(process)?.rsplit('/').next().map(str::to_owned)
}

/// The first word that is neither an option of the launcher nor an option's value.
pub fn main(process: &Process) -> Option<String> {
    let command_line = process.read("cmdline");
    let mut words = command_line.split('\0').skip(1);
    loop {
        match words.next()? {
            // The main class may be in that file, which would make the next word an argument.
            word if word.starts_with('@') || word.starts_with("--module=") => return None,
            word if OPTIONS_WITH_VALUES.split(' ').any(|option| option == word) => _ = words.next(),
            word if word.starts_with('-') => {}
            word => return Some(word.to_owned()).filter(|word| !word.is_empty()),
        }
    }
}
