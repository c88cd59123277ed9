//! `cargo pcdp run`: has cargo build the program, with this launcher as cargo's runner.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::cli::{self, Flag};
use crate::failure::Failure;

const HELP: &str = "\
Builds a program and runs it as a job.

Usage: cargo pcdp run [OPTIONS] [-- ARGS...]

Takes the options of both `pcdprun` and `cargo run`, in any order. `test` and `bench` work in
place of `run`.

Example: cargo pcdp run -n 4 --release --example hello";

/// Becomes cargo, unless help is asked for.
pub fn run(mut words: impl Iterator<Item = OsString>) -> Result<(), Failure> {
    let verb = words.next().unwrap_or_default();
    let (ours, cargos) = sort(words);
    if [&verb].into_iter().chain(&ours).any(|word| word == "-h" || word == "--help") {
        return Ok(writeln!(io::stdout(), "{HELP}")?);
    }
    if !["run", "test", "bench"].iter().any(|&known| verb == known) {
        return Err(Failure::usage(format!("expected `run`\n\n{HELP}")));
    }
    // A mistake should show before the build, not after it.
    cli::parse([ours.as_slice(), &["--".into(), "program".into()]].concat());

    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    let error = cargo.arg(verb).args(["--config", &runner_setting(&ours)?]).args(cargos).exec();
    Err(Failure::fault(format!("cannot run cargo: {error}")))
}

/// The launcher's options, and all the other words.
fn sort(mut words: impl Iterator<Item = OsString>) -> (Vec<OsString>, Vec<OsString>) {
    let grammar = cli::grammar();
    let (mut ours, mut others) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        if word == "--" {
            others.extend([word].into_iter().chain(&mut words));
            break;
        }
        let flag = Flag::read(&grammar, word, &mut words);
        if flag.id.is_some() { &mut ours } else { &mut others }.extend(flag.words);
    }
    (ours, others)
}

/// What has cargo start programs through this launcher, with these options.
fn runner_setting(options: &[OsString]) -> Result<String, Failure> {
    let words = [&[env::current_exe()?.into()], options, &["--".into()]].concat();
    let words: Option<Vec<&str>> = words.iter().map(|word| word.to_str()).collect();
    let words = words.ok_or_else(|| Failure::usage("cargo takes only UTF-8 options"))?;
    // JSON's array of strings is TOML's too.
    Ok(format!("target.'cfg(all())'.runner = {}", serde_json::json!(words)))
}
