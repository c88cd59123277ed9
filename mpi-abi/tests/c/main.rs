//! C programs, built with `mpicc` and run under the launcher.
#![cfg(target_os = "linux")]

mod correct;
mod faults;
mod header;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use pcdp_test_support::{pcdprun, run};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/c/programs/{name}.c"))
}

fn mpicc() -> Command {
    Command::new(pcdp_test_support::mpicc())
}

/// Compiles one of `programs/`, once.
fn program(name: &'static str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<&str, PathBuf>> = Mutex::new(BTreeMap::new());
    let build = || {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        // Another test process may be running the program.
        let draft = path.with_extension(std::process::id().to_string());
        // Optimising must neither move a fault's line nor get round a profiling layer.
        let optimisation = if ["faults", "threads"].contains(&name) { "-O2" } else { "-O0" };
        let flags = [optimisation, "-g", "-Wall", "-Werror", "-pthread", "-o"];
        run(mpicc().arg(source(name)).args(flags).arg(&draft)).success();
        std::fs::rename(draft, &path).unwrap();
        path
    };
    BUILT.lock().unwrap().entry(name).or_insert_with(build).clone()
}

/// A job of `name`. It finds the library as a user's would, without the path that Cargo sets.
fn job(ranks: usize, flags: &[&str], name: &'static str) -> Command {
    let mut command = pcdprun(["-n", &ranks.to_string()]);
    command.args(flags).arg(program(name)).env_remove("LD_LIBRARY_PATH");
    command
}
