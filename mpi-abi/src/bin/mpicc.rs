//! Compiles and links C programs against pcdp.

#[path = "../wrapper/mod.rs"]
mod wrapper;

fn main() -> std::process::ExitCode {
    wrapper::main("PCDP_CC", "cc")
}
