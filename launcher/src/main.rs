//! Starts, watches and ends pcdp jobs.

fn main() -> std::process::ExitCode {
    pcdprun::main()
}
