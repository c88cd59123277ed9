//! Rank 0 has no share of the work and returns early, past a barrier that the others wait in.
//!
//! ```text
//! pcdprun -n 4 target/debug/examples/deadlock_skipped_barrier          # reports the deadlock
//! pcdprun -n 4 target/debug/examples/deadlock_skipped_barrier cured
//! ```

use pcdp::{Comm, Result};

fn broken(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        return Ok(());
    }
    println!("rank {} did its share", world.rank());
    world.barrier()
}

/// Only the work depends on the rank. Every rank reaches the collective.
fn cured(world: &Comm) -> Result<()> {
    if world.rank() != 0 {
        println!("rank {} did its share", world.rank());
    }
    world.barrier()
}

fn main() -> Result<()> {
    let world = pcdp::init()?;
    if std::env::args().any(|word| word == "cured") { cured(&world) } else { broken(&world) }
}
