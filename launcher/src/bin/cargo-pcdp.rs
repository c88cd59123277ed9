//! `cargo pcdp run -n 4`: builds a program and runs it as a job.

fn main() -> std::process::ExitCode {
    pcdprun::cargo_main()
}
