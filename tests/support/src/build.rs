//! Finds the launcher and the examples, and has cargo bring each up to date on its first use.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// The root of the workspace.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is tests/support")
}

/// The path of `pcdprun`, built with the running test's profile.
pub fn launcher() -> PathBuf {
    binary("pcdprun")
}

/// The path of one of the workspace's programs, built likewise.
pub fn binary(name: &str) -> PathBuf {
    built(&["--bin", name]).join(name)
}

/// The path of `mpicc`, with the library that it links, built with the running test's profile.
pub fn mpicc() -> PathBuf {
    built(&["--bins", "--lib"]).join("mpicc")
}

/// The path of an example, built with the running test's profile.
pub fn example(name: &str) -> PathBuf {
    built(&["--example", name]).join("examples").join(name)
}

/// Builds the targets that these options of cargo's select, and returns the profile's directory.
fn built(selection: &[&str]) -> PathBuf {
    static FRESH: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    let name = selection.join(" ");
    let test = env::current_exe().expect("the test binary has a path");
    let directory = test.ancestors().nth(2).expect("tests are in target/PROFILE/deps");
    let mut fresh = FRESH.lock().unwrap_or_else(PoisonError::into_inner);
    if !fresh.contains(&name) && !crate::job::is_rank() {
        let profile = directory.file_name().expect("a profile's directory has a name");
        let output = Command::new(env!("CARGO"))
            .current_dir(root())
            .args(["build", "--quiet"])
            .args(selection)
            .arg("--profile")
            .arg(if profile == "debug" { "dev".as_ref() } else { profile })
            .arg("--target-dir")
            .arg(directory.parent().expect("a profile's directory is in target"))
            .output()
            .expect("cargo starts");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "cannot build {name}:\n{errors}");
        fresh.insert(name);
    }
    directory.to_owned()
}
