//! The `rediag` program.

fn main() -> std::process::ExitCode {
    rediag::main()
}
