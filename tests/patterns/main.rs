//! The ready-made patterns, their examples, and jobs that outlive a rank.

mod actors;
mod examples;
mod farm;
mod keep_going;
mod mapreduce;
mod streams;
mod surviving_farm;

use pcdp::{Comm, Result};
use pcdp_patterns::Failure;

/// One rank, the fewest that talk, and more than some inputs have items.
const SIZES: [usize; 4] = [1, 2, 3, 6];

/// Runs `program` under `pcdp::testing` at each of [`SIZES`].
#[track_caller]
fn at_every_size(program: impl Fn(&Comm) -> Result<()> + Sync) {
    for size in SIZES {
        if let Err(error) = pcdp::testing::run(size, |world| program(&world)) {
            panic!("on {size} ranks: {error}");
        }
    }
}

/// The failure that `outcome` must be, and that every rank must have. The ranks then go on.
#[track_caller]
fn failure<T>(world: &Comm, outcome: Result<T>) -> Result<Failure> {
    let Err(error) = outcome else { panic!("rank {} has not failed", world.rank()) };
    let failure = Failure::of(&error).cloned().ok_or(error)?;
    assert!(failure.place.starts_with("tests/patterns/"), "{failure}");
    assert!(world.allgather_obj(&failure)?.iter().all(|other| *other == failure));
    Ok(failure)
}

/// The report of the deadlock that `program` must end in.
#[track_caller]
fn deadlock(size: usize, program: impl Fn(&Comm) -> Result<()> + Sync) -> String {
    match pcdp::testing::run(size, |world| program(&world)) {
        Err(pcdp::Error::Deadlock(report)) => {
            assert!(!report.to_string().contains("patterns/src"), "{report}");
            report.to_string()
        }
        other => panic!("this is no deadlock: {other:?}"),
    }
}
