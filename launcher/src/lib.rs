//! The launcher behind `pcdprun` and `cargo pcdp`.
//!
//! ```text
//! head ─┬─ shard ── ranks                       on this host
//!       └─ (ssh or srun) agent ── shard ── ranks   on each other host
//! ```
//!
//! The head makes every decision, and owns the user's input and output. A shard is the parent of
//! as many ranks as one process has descriptors for. An agent forks its host's shards, and relays.
//! A shard and its parent each clean up if the other is killed, and the kernel does if both are.

mod agent;
mod cargo;
mod cli;
mod crew;
mod failure;
mod head;
#[doc(hidden)] // Public for the tests that feed its parsers damaged input.
pub mod hosts;
mod link;
mod os;
mod plan;
mod polling;
mod profile;
mod shard;
mod wire;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use failure::Failure;

/// Runs `pcdprun` with this process's arguments. The process must have only one thread.
pub fn main() -> ExitCode {
    os::keep_freed_memory();
    let words: Vec<OsString> = env::args_os().skip(1).collect();
    conclude(match words.as_slice() {
        [word] if word == agent::FLAG => agent::serve().map(|()| 0),
        _ => plan::Plan::new(cli::parse(words)).and_then(|plan| head::lead(&plan)),
    })
}

/// Runs `cargo pcdp`. Cargo calls back without the word `pcdp` to launch what it has built.
pub fn cargo_main() -> ExitCode {
    let mut words = env::args_os().skip(1);
    match words.next() {
        Some(word) if word == "pcdp" => conclude(cargo::run(words).map(|()| 0)),
        _ => main(),
    }
}

fn conclude(result: Result<u8, Failure>) -> ExitCode {
    ExitCode::from(result.unwrap_or_else(|failure| failure.print()))
}
