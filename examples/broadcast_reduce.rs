//! Two collectives, which every rank calls: rank 0 broadcasts a number, and a sum is reduced to
//! rank 2.
//!
//!     pcdprun -n 4 target/release/examples/broadcast_reduce

use pcdp::Sum;

const SUM_ROOT: usize = 2;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let rank = world.rank();

    let mut factor = if rank == 0 { 10_u64 } else { 0 };
    world.bcast(&mut factor, 0)?;

    let mut sum = 0_u64;
    world.reduce(&(factor * rank as u64), &mut sum, Sum, SUM_ROOT)?;
    if rank == SUM_ROOT {
        println!("rank {rank} has the sum {sum}");
    }
    Ok(())
}
