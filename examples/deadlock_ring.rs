//! A token goes round a ring, but every rank waits for it, so nobody starts.
//!
//! ```text
//! pcdprun -n 8 target/debug/examples/deadlock_ring          # reports the deadlock
//! pcdprun -n 8 target/debug/examples/deadlock_ring cured
//! ```

use pcdp::{Comm, Result};

fn neighbours(world: &Comm) -> (usize, usize) {
    let (rank, size) = (world.rank(), world.size());
    ((rank + size - 1) % size, (rank + 1) % size)
}

fn broken(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let mut hops = 0_u32;
    world.recv(&mut hops, left, 0)?;
    world.send(&(hops + 1), right, 0)
}

/// Rank 0 sends first, which breaks the cycle.
fn cured(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let mut hops = 0_u32;
    if world.rank() == 0 {
        world.sendrecv(&1_u32, right, 0, &mut hops, left, 0)?;
        println!("the token made {hops} hops");
        return Ok(());
    }
    world.recv(&mut hops, left, 0)?;
    world.send(&(hops + 1), right, 0)
}

fn main() -> Result<()> {
    let world = pcdp::init()?;
    if std::env::args().any(|word| word == "cured") { cured(&world) } else { broken(&world) }
}
