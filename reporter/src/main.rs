//! The `dripline` command.

fn main() -> std::process::ExitCode {
    dripline_reporter::main()
}
