//! `cargo pcdp run`: has cargo build the program, with this launcher as cargo's runner.

use std::env;
use std::ffi::OsString;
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

/// Becomes cargo. Returns only if it cannot.
pub fn run(mut words: impl Iterator<Item = OsString>) -> Failure {
    let Some(verb) =
        words.next().filter(|verb| ["run", "test", "bench"].iter().any(|known| verb == known))
    else {
        let asked = env::args_os().any(|word| word == "-h" || word == "--help");
        return if asked { help() } else { Failure::usage(format!("expected `run`\n\n{HELP}")) };
    };
    let grammar = cli::grammar();
    let (mut ours, mut cargos) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        if word == "--" {
            cargos.extend([word].into_iter().chain(&mut words));
            break;
        }
        let flag = Flag::read(&grammar, word, &mut words);
        match flag.id.as_deref() {
            Some("help") => return help(),
            Some(_) => ours.extend(flag.words),
            None => cargos.extend(flag.words),
        }
    }
    ours.push("--".into());
    // A mistake should show before the build, not after it.
    cli::parse([ours.as_slice(), &["program".into()]].concat());

    let this = match env::current_exe() {
        Ok(path) => path.into_os_string(),
        Err(error) => return error.into(),
    };
    let runner: Option<Vec<&str>> =
        [&this].into_iter().chain(&ours).map(|word| word.to_str()).collect();
    let Some(runner) = runner else { return Failure::usage("cargo takes only UTF-8 options") };
    // JSON's array of strings is TOML's too.
    let setting = format!("target.'cfg(all())'.runner = {}", serde_json::json!(runner));
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    let error = cargo.arg(verb).args(["--config", &setting]).args(cargos).exec();
    Failure::fault(format!("cannot run cargo: {error}"))
}

fn help() -> Failure {
    println!("{HELP}");
    Failure::new(0, "")
}
