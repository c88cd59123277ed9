//! `Funneled`, the default: any number of threads compute, and only the one that called `init`
//! communicates. A `Comm` cannot be given to another thread, so the compiler enforces the rule.
//!
//!     pcdprun -n 2 target/release/examples/threads_funneled

use std::thread;

use pcdp::{Sum, Threading};

const THREADS: u64 = 4;
const PER_THREAD: u64 = 1_000;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init_with(Threading::Funneled)?;
    let first_block = world.rank() as u64 * THREADS;

    let workers: Vec<_> = (first_block..first_block + THREADS)
        .map(|block| block * PER_THREAD..(block + 1) * PER_THREAD)
        .map(|numbers| thread::spawn(|| numbers.sum::<u64>()))
        .collect();
    let mine: u64 = workers.into_iter().map(|worker| worker.join().expect("no panic")).sum();

    let mut total = 0_u64;
    world.reduce(&mine, &mut total, Sum, 0)?;
    if world.rank() == 0 {
        let limit = world.size() as u64 * THREADS * PER_THREAD;
        println!("the numbers below {limit} add up to {total}");
    }
    Ok(())
}
