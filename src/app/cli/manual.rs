//! `rediag man` and `rediag completions`, and the text that follows the options in `--help`.

use std::process::ExitCode;

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::exit::{Outcome, print};
use crate::app::console::key_manual;

pub const EXAMPLES: &str = "\
Examples:
  rediag demo                          Practise on a staged incident
  rediag cache1:7000                   Open the console on a cluster
  rediag cache1:7000 --pid 4242        Also watch an application on this host
  rediag cache1:7000 --via 'ssh {}' --on app1,app2
                                       Also watch its clients on those hosts
  rediag check cache1:7000             Print a diagnosis after five seconds
  rediag report app.hprof app.log      Diagnose from files
  rediag verify cross-slot-mget cache1:7000 --allow write

Exit status of check and report:
  0 nothing above a note, 1 a warning or worse, 2 wrong usage, 3 nothing read";

#[derive(clap::Args)]
pub struct CompletionArgs {
    shell: Shell,
}

pub fn completions(args: CompletionArgs, mut program: Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "rediag", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for the whole program, since it is installed by copying one file.
pub fn man(program: Command) -> Outcome {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let (manual, mut page) = (Man::new(program.clone()), Vec::new());
    manual.render_title(&mut page)?;
    manual.render_name_section(&mut page)?;
    Roff::new()
        .control("SH", ["SYNOPSIS"])
        .text([bold("rediag"), roman(" [COMMAND] [OPTIONS] [TARGET]")])
        .to_writer(&mut page)?;
    manual.render_description_section(&mut page)?;
    manual.render_options_section(&mut page)?;

    let mut rest = Roff::new();
    rest.control("SH", ["COMMANDS"]);
    for command in program.get_subcommands().filter(|command| !command.is_hide_set()) {
        describe(command, &program, &mut rest);
    }
    rest.control("SH", ["KEYS"]);
    for (key, help) in key_manual() {
        rest.control("TP", []).text([bold(key)]).text([roman(help)]);
    }
    rest.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in EXAMPLES.lines().skip(1) {
        rest.text([roman(line)]);
    }
    rest.control("fi", []).to_writer(&mut page)?;
    print(&String::from_utf8(page)?)?;
    Ok(ExitCode::SUCCESS)
}

/// With the options that it has beyond the program's own.
fn describe(command: &Command, program: &Command, page: &mut Roff) {
    let usage = command.clone().render_usage().to_string();
    page.control("TP", []).text([bold(usage.trim_start_matches("Usage: "))]);
    page.text([roman(command.get_about().unwrap_or_default().to_string())]).control("RS", []);
    let is_shared = |id| program.get_arguments().any(|shared| shared.get_id() == id);
    let arguments = command
        .get_arguments()
        .filter(|argument| !argument.is_hide_set() && !is_shared(argument.get_id()));
    let options = arguments.map(|argument| (argument.to_string(), argument.get_help()));
    let actions =
        command.get_subcommands().map(|action| (action.get_name().to_owned(), action.get_about()));
    for (name, help) in options.chain(actions) {
        page.control("TP", [])
            .text([bold(name)])
            .text([roman(help.unwrap_or_default().to_string())]);
    }
    page.control("RE", []);
}
