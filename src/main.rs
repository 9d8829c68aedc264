//! The `clradio` command.

fn main() -> std::process::ExitCode {
    clradio::cli::main(std::env::args_os()).into()
}
