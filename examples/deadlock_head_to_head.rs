//! Two ranks swap values, and both send first. A send waits for its receive, so neither returns.
//!
//! ```text
//! pcdprun -n 2 target/debug/examples/deadlock_head_to_head          # reports the deadlock
//! pcdprun -n 2 target/debug/examples/deadlock_head_to_head cured
//! ```

use pcdp::{Comm, Result};

fn broken(world: &Comm) -> Result<()> {
    let (mine, mut theirs) = (world.rank() as u64, 0_u64);
    let partner = world.rank() ^ 1;
    world.send(&mine, partner, 0)?;
    world.recv(&mut theirs, partner, 0)?;
    println!("rank {mine} got {theirs}");
    Ok(())
}

/// `sendrecv` starts both halves before it waits for either.
fn cured(world: &Comm) -> Result<()> {
    let (mine, mut theirs) = (world.rank() as u64, 0_u64);
    let partner = world.rank() ^ 1;
    world.sendrecv(&mine, partner, 0, &mut theirs, partner, 0)?;
    println!("rank {mine} got {theirs}");
    Ok(())
}

fn main() -> Result<()> {
    let world = pcdp::init()?;
    if std::env::args().any(|word| word == "cured") { cured(&world) } else { broken(&world) }
}
