//! A wildcard receive that takes for granted who will be first. Plain runs pass, because rank 2
//! is slow. `--explore` also tries the order in which it is not.
//!
//! ```text
//! pcdprun -n 3 --explore target/debug/examples/deadlock_race          # reports the deadlock
//! pcdprun -n 3 --explore target/debug/examples/deadlock_race cured
//! ```

use std::time::Duration;

use pcdp::{ANY, Comm, Result};

fn broken(world: &Comm) -> Result<()> {
    if world.rank() != 0 {
        return work(world);
    }
    let (mut first, mut second) = (0_u64, 0_u64);
    world.recv(&mut first, ANY, 0)?;
    world.recv(&mut second, 2, 0)?;
    println!("the total is {}", first + second);
    Ok(())
}

/// Either order will do, so both receives say so.
fn cured(world: &Comm) -> Result<()> {
    if world.rank() != 0 {
        return work(world);
    }
    let (mut first, mut second) = (0_u64, 0_u64);
    world.recv(&mut first, ANY, 0)?;
    world.recv(&mut second, ANY, 0)?;
    println!("the total is {}", first + second);
    Ok(())
}

fn work(world: &Comm) -> Result<()> {
    if world.rank() == 2 {
        std::thread::sleep(Duration::from_millis(250));
    }
    world.send(&(world.rank() as u64), 0, 0)
}

fn main() -> Result<()> {
    let world = pcdp::init()?;
    if std::env::args().any(|word| word == "cured") { cured(&world) } else { broken(&world) }
}
