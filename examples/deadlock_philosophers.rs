//! Dining philosophers. Even ranks are philosophers, and odd ranks are the forks between them.
//! If each picks up the left fork before any has the right one, nobody eats.
//!
//! ```text
//! pcdprun -n 6 target/debug/examples/deadlock_philosophers          # reports the deadlock
//! pcdprun -n 6 target/debug/examples/deadlock_philosophers cured
//! ```

use std::time::Duration;

use pcdp::{ANY, Comm, Result};

const PICK_UP: u32 = 0;
const PUT_DOWN: u32 = 1;

fn broken(world: &Comm) -> Result<()> {
    dine(world, |left, right| [left, right])
}

/// Everyone takes the lower-numbered fork first, so the waits cannot form a cycle.
fn cured(world: &Comm) -> Result<()> {
    dine(world, |left, right| [left.min(right), left.max(right)])
}

fn dine(world: &Comm, order: fn(usize, usize) -> [usize; 2]) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    if size < 4 || size % 2 == 1 {
        return Err(pcdp::Error::other("this table needs an even number of ranks, at least 4"));
    }
    if rank % 2 == 1 {
        return be_fork(world);
    }
    let [first, second] = order((rank + size - 1) % size, rank + 1);
    world.send(&0_u8, first, PICK_UP)?;
    std::thread::sleep(Duration::from_millis(20));
    world.send(&0_u8, second, PICK_UP)?;
    println!("philosopher {} eats", rank / 2);
    world.send(&0_u8, first, PUT_DOWN)?;
    world.send(&0_u8, second, PUT_DOWN)
}

/// A fork serves its two neighbours, one at a time.
fn be_fork(world: &Comm) -> Result<()> {
    for _ in 0..2 {
        let holder = world.recv(&mut 0_u8, ANY, PICK_UP)?.source;
        world.recv(&mut 0_u8, holder, PUT_DOWN)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let world = pcdp::init()?;
    if std::env::args().any(|word| word == "cured") { cured(&world) } else { broken(&world) }
}
