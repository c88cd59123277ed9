//! Runs checks over every transport, and what the checks share.

use std::fmt::Debug;

use pcdp::{Comm, Result, Threading};
use pcdp_test_support::{Job, TRANSPORTS};

/// Something that every rank does, and its name.
pub type Check = (&'static str, fn(&Comm) -> Result<()>);

/// One rank, powers of two, odd numbers, and more ranks than most machines have cores.
pub const SIZES: [usize; 6] = [1, 2, 3, 4, 7, 16];

/// More bytes than any transport takes at once or any send buffers.
pub const LARGE: usize = 3 << 20;

/// A job of this size for each transport.
pub fn jobs(size: usize) -> impl Iterator<Item = Job> {
    TRANSPORTS.into_iter().map(move |transport| Job::new(size).transport(transport))
}

/// Runs the checks with each of [`SIZES`].
pub fn everywhere(checks: &[Check]) {
    run(SIZES.into_iter().flat_map(jobs), Threading::Funneled, checks);
}

/// Runs the checks in each job, one after another.
pub fn run(jobs: impl Iterator<Item = Job>, threading: Threading, checks: &[Check]) {
    for job in jobs {
        let outcome = job.run(|| {
            let world = pcdp::init_with(threading)?;
            for (name, check) in checks {
                if world.rank() == 0 {
                    println!("{name}");
                }
                check(&world)?;
                // Keeps one check's messages from another's wildcards.
                world.barrier()?;
            }
            Ok(())
        });
        let all_ran = outcome.stdout.lines().count() == checks.len();
        assert!(outcome.status == 0 && all_ran && outcome.stderr.is_empty(), "{job:?}: {outcome}");
    }
}

/// The ranks before and after this one in a ring. With one rank, both are itself.
pub fn neighbours(world: &Comm) -> (usize, usize) {
    let (rank, size) = (world.rank(), world.size());
    ((rank + size - 1) % size, (rank + 1) % size)
}

/// Has rank 0 call `first` and the last rank `last`, each with the other's number. With one rank,
/// neither is called.
pub fn between_ends(
    world: &Comm,
    first: impl FnOnce(usize) -> Result<()>,
    last: impl FnOnce(usize) -> Result<()>,
) -> Result<()> {
    match (world.rank(), world.size() - 1) {
        (_, 0) => Ok(()),
        (0, end) => first(end),
        (rank, end) if rank == end => last(0),
        _ => Ok(()),
    }
}

/// Bytes that depend on `seed`, and repeat with a prime period so that a misplaced piece shows.
pub fn pattern(len: usize, seed: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..251).map(|at| (at + 7 * seed) as u8).collect();
    let mut bytes = period.repeat(len.div_ceil(period.len()));
    bytes.truncate(len);
    bytes
}

/// Asserts that a call failed, with a message that has these words and the line of the call, which
/// must be the line that calls this.
#[track_caller]
pub fn fails<T: Debug>(outcome: Result<T>, words: &[&str]) {
    let (message, here) = (outcome.unwrap_err().to_string(), std::panic::Location::caller());
    let place = format!("{}:{}", here.file(), here.line());
    for word in words.iter().chain([&&*place]) {
        assert!(message.contains(word), "expected {word:?} in {message:?}");
    }
}
