//! A send and its receive spell their tag differently, so they never match.
//!
//! ```text
//! pcdprun -n 2 target/debug/examples/deadlock_wrong_tag          # reports the deadlock
//! pcdprun -n 2 target/debug/examples/deadlock_wrong_tag cured
//! ```

use pcdp::{Comm, Result};

fn broken(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        world.send(&[0.5_f64; 4], 1, 98)?;
    } else if world.rank() == 1 {
        let (weights, _) = world.recv_vec::<f64>(0, 99)?;
        println!("got {} weights", weights.len());
    }
    Ok(())
}

/// Both sides use one name for the tag.
fn cured(world: &Comm) -> Result<()> {
    const WEIGHTS: u32 = 99;
    if world.rank() == 0 {
        world.send(&[0.5_f64; 4], 1, WEIGHTS)?;
    } else if world.rank() == 1 {
        let (weights, _) = world.recv_vec::<f64>(0, WEIGHTS)?;
        println!("got {} weights", weights.len());
    }
    Ok(())
}

fn main() -> Result<()> {
    let world = pcdp::init()?;
    if std::env::args().any(|word| word == "cured") { cured(&world) } else { broken(&world) }
}
